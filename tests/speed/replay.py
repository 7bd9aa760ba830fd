"""The yardstick for `explore`: one process copies the file and replays each order.

usage: replay.py FOLDER SCRIPT_AS_JSON. Prints how many orders it ran.
"""
import json
import os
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


def orders(left):
    if not any(left):
        yield []
    for client, count in enumerate(left):
        if count:
            for rest in orders(left[:client] + [count - 1] + left[client + 1:]):
                yield [client] + rest


setup = connect(start)
setup.executescript(script["setup"])
setup.close()
count = 0
for order in orders([len(steps) for steps in script["clients"]]):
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
    count += 1
os.remove(start)
print(count)
