"""Holds Python just before it opens the code, then leaves no trace of itself."""

import os
import sys


def _freeze() -> None:
    """Hides what is loaded so far from the garbage collector, which would otherwise walk and free all of it at exit."""
    loaded = set(sys.modules)
    gc, atexit = __import__("gc"), __import__("atexit")
    for name in {"gc", "atexit"} - loaded:
        del sys.modules[name]
    blocks = sys.getallocatedblocks()

    def needs_finalizing() -> bool:
        if sys.getallocatedblocks() > blocks + 1_000_000:  # too many objects to list
            return True
        made = gc.get_objects()
        kinds = {kind for kind in set(map(type, made)) if hasattr(kind, "__del__")}
        return any(type(o) in kinds and getattr(o, "closed", False) is not True for o in made)

    def thaw() -> None:
        # Once the code has patched a frozen module, that can keep the code's objects alive, and an open file would lose its end.
        try:
            if needs_finalizing():
                gc.unfreeze()
        except Exception:  # from one of the code's classes
            gc.unfreeze()

    atexit.register(thaw)
    gc.freeze()
    frozen, sys.modules["__main__"] = sys.modules["__main__"], type(sys)("__main__")  # the code's globals must not be frozen
    vars(sys.modules["__main__"]).update(vars(frozen))


def _hold() -> None:
    # Only modules that start-up has loaded anyway are used, since this is on every run's path.
    here, colon, rest = os.environ["PYTHONPATH"].partition(":")
    helper = os.path.dirname(here) + "/python"
    os.environ["PYTHONPATH"] = helper + colon + rest
    place = sys.path.index(here)
    del sys.path[place]
    preload = os.environ.pop("CORDON_HOLD").split()

    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # the interpreter's own sitecustomize, which this one hides
    except ImportError:
        sys.modules[__name__] = this
    finally:
        sys.path.insert(place, helper)
        for name in preload:
            try:
                __import__(name)
            except Exception:  # the code meets the same error if it imports the module
                continue
        _freeze()
        order = os.read(3, 1)
        if not order:
            os._exit(125)
        os.close(3)
        if order == b"d":
            sys.path.insert(0, os.path.dirname(here) + "/adapt")
            display = __import__("cordon_display")
            del sys.path[0]
            display.prepare()


_hold()
