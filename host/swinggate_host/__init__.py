"""The host tool: plans, deploys and collects from gateways, and gets their data out."""
