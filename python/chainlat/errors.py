"""Exceptions. Each carries the C library's message, and is also the built-in that fits it."""


class Error(Exception):
    """Any failure that the C library reports."""


class InvalidError(Error, ValueError):
    """Well-formed arguments or data that make no sense for the call."""


class FormatError(Error, ValueError):
    """Bytes that are not what they should be."""


class StreamError(Error, OSError):
    """A file, pipe or child command failed."""


class OutOfMemoryError(Error, MemoryError):
    """Host or device memory ran out."""


class LimitError(Error, RuntimeError):
    """A stated size limit was reached."""


class UnsupportedError(Error, RuntimeError):
    """Valid, but not possible with this build or these permissions."""


class DeviceError(Error, RuntimeError):
    """There is no usable GPU, or its driver failed."""
