"""Ways to make the planner choose, and to see what it chose."""

import json
from contextlib import contextmanager

EXACT = {"enable_indexscan": "off", "enable_bitmapscan": "off"}
ONLY_INDEX = {"enable_seqscan": "off", "enable_bitmapscan": "off", "enable_sort": "off"}
PLANS = {
    "default": {},
    "top-k": ONLY_INDEX,
    "top-k with fallbacks": {"enable_sort": "off"},
    "plain scan": ONLY_INDEX | {"pg_braid.enable_top_k": "off"},
}


@contextmanager
def settings(db, values):
    with db.transaction(force_rollback=True):
        for name, value in values.items():
            db.execute(f"SET LOCAL {name} = '{value}'")
        yield


def rows(db, query, plan=None):
    with settings(db, plan or {}):
        return db.execute(query, prepare=False).fetchall()


def nodes(db, query, plan=None):
    """The nodes of the query's plan, once it has run."""
    found = []
    [[explained]] = rows(db, f"EXPLAIN (ANALYZE, FORMAT JSON) {query}", plan)
    json.loads(json.dumps(explained), object_hook=lambda node: found.append(node) or node)
    return [node for node in found if "Node Type" in node]


def top_k(db, query, plan=None):
    """The plan's only TopK node."""
    found = nodes(db, query, plan)
    chosen = [node for node in found if node.get("Custom Plan Provider") == "TopK"]
    assert len(chosen) == 1, (query, [node["Node Type"] for node in found])
    return chosen[0]
