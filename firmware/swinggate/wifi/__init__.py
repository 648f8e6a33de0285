"""A link's port over Wi-Fi. docs/protocol.md gives the bytes."""
