"""Writes to a SQLite database without pause, or with `check` says whether it is whole. Compose would read a dollar sign here."""

import os
import random
import signal
import sqlite3
import sys
import time

ROWS = int(os.environ.get("ROWS", 20_000))
db = sqlite3.connect("/var/uploads/ledger.db", isolation_level=None, timeout=60)
if sys.argv[1:] == ["check"]:
    db.execute("BEGIN")
    queries = ["PRAGMA integrity_check", "SELECT SUM(balance) FROM accounts", "SELECT MAX(id) - COUNT(*) FROM transfers"]
    print(*(db.execute(query).fetchone()[0] for query in [*queries, "SELECT COUNT(*) FROM transfers"]))
    sys.exit()

signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
db.executescript(f"""
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS transfers (id INTEGER PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS accounts AS
        WITH RECURSIVE ids(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM ids LIMIT {ROWS})
        SELECT 0 AS balance, randomblob(1000) AS filling FROM ids;
""")
print("Writing", flush=True)
while True:
    db.execute("BEGIN")
    for amount in (7, -7):
        row = random.randint(1, ROWS)
        db.execute("UPDATE accounts SET balance = balance + ?, filling = randomblob(1000) WHERE rowid = ?", [amount, row])
    db.execute("INSERT INTO transfers DEFAULT VALUES")
    db.execute("COMMIT")
    time.sleep(0.001)
