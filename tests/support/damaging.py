"""Ways in which disks and power cuts spoil a file."""


def empty(path):
    path.write_bytes(b"")


def truncate(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2])


def zero_the_end(path, sparing=0.0):
    """A tenth of it, before the share that is spared. A safetensors file stays well-formed."""
    content = bytearray(path.read_bytes())
    end = int(len(content) * (1 - sparing))
    start = end - len(content) // 10
    content[start:end] = bytes(end - start)
    path.write_bytes(content)


DAMAGES = [empty, truncate, zero_the_end]
