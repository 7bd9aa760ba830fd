"""Runs one `python-run` block, and reports on it in a file, away from the block's own output.

Tracebacks change from one Python to the next, so an uncaught exception is reported by its parts.
"""
import json
import os
import platform
import sqlite3
import sys
import traceback
import types


def main(script, report_path):
    report = {"version": platform.python_version(), "sqlite": sqlite3.sqlite_version}
    own_process = os.getpid()

    def save():
        if os.getpid() == own_process:
            with open(report_path, "w", encoding="utf-8") as file:
                json.dump(report, file)

    # Saved first as well, because the block may end the process without returning.
    save()
    block = sys.modules["__main__"] = types.ModuleType("__main__")
    block.__file__ = script
    sys.argv = [script]
    try:
        with open(script, encoding="utf-8") as file:
            code = compile(file.read(), script, "exec")
        exec(code, vars(block))
    except SystemExit:
        raise
    except BaseException as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == script]
        is_syntax = isinstance(error, SyntaxError) and not lines
        kind = type(error)
        module = "" if kind.__module__ in ("builtins", "__main__") else kind.__module__ + "."
        text = (error.msg if is_syntax else str(error)).encode("utf-8", "backslashreplace").decode()
        report["exception"] = {
            "class": kind.__name__,
            "message": module + kind.__name__ + (": " + text if text else ""),
            "line": error.lineno if is_syntax else lines[-1] if lines else None,
        }
        save()
        sys.exit(1)


main(*sys.argv[1:])
