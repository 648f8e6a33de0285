"""The host's side of the link protocol: bytes to frames, frames to points, and commands."""
