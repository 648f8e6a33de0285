"""Ways into a block's generated pass, which calls kernels without looking their adapters' methods up."""


def wrap_kernels(gateway, wrap):
    """Each pass calls `wrap(adapter, block)` in place of that adapter's kernel."""
    for block in gateway.blocks:
        for adapter in block.readers:
            parts = list(block.parts)
            at = parts.index(adapter) + 1
            if at < len(parts) and parts[at] is getattr(adapter, "kernel", None):
                parts[at] = wrap(adapter, block)
                block.parts = tuple(parts)
