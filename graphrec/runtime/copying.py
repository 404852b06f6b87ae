"""Cheap copies of objects that are immutable once published."""


def copy_attributes[T](instance: T) -> T:
    """Return a shallow copy of `instance`. Unlike `copy.copy`, it does not call `__reduce__`."""
    duplicate = object.__new__(type(instance))
    vars(duplicate).update(vars(instance))
    return duplicate
