"""The yardstick for `explore`: one process copies the file and replays an order, again and again.

usage: replay.py FOLDER SCRIPT_AS_JSON.
"""
import json
import os
import random
import shutil
import sqlite3
import sys

folder, script = sys.argv[1], json.loads(sys.argv[2])
start, copy = os.path.join(folder, "start.db"), os.path.join(folder, "main.db")


def connect(path):
    connection = sqlite3.connect(path, isolation_level=None, timeout=0)
    # We do not sync in a race either.
    connection.execute("PRAGMA synchronous = OFF")
    return connection


setup = connect(start)
setup.executescript(script["setup"])
setup.close()
order = [client for client, steps in enumerate(script["clients"]) for _ in steps]
random.seed(0)
for _ in range(script["orders"]):
    random.shuffle(order)
    shutil.copyfile(start, copy)
    clients = [(connect(copy), iter(steps)) for steps in script["clients"]]
    for client in order:
        connection, steps = clients[client]
        try:
            connection.execute(next(steps)).fetchall()
        except sqlite3.OperationalError:
            pass
    for connection, _ in clients:
        connection.close()
    last = connect(copy)
    last.execute(script["finally"]).fetchall()
    last.close()
os.remove(start)
