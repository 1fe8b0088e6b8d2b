"""A workspace of Engram, made to the formats in its source."""

import json

SESSIONS = "memory/agent-main"


def uuid(number):
    return f"00000000-0000-4000-8000-{number:012}"


def assertion(number, predicate, value, *, type="string", status="active", successor=None, entity="people/alice"):
    return {
        "schema": "engram.kg-assertion.v3-mvp",
        "id": uuid(number),
        "workspaceId": "main",
        "entityId": entity,
        "entityType": "person",
        "kind": "identity",
        "predicate": predicate,
        "object": {"type": type, "value": value},
        "scope": ["personal"],
        "lifecycle": {
            "status": status,
            "replacesId": None,
            "supersededById": successor and uuid(successor),
            "changedAt": f"2026-{number + 1:02}-10T12:00:00.000Z",
        },
        "provenance": {"sourceKind": "user_message", "sessionKey": "main", "messageId": "9", "actorId": "1001"},
        "createdAt": f"2026-{number:02}-10T12:00:00.000Z",
    }


def graph_files(*rows):
    return {f"life/v3/assertions/{row['id']}.json": row for row in rows}


def topic(number, **fields):
    return {"type": "topic-thread", "topic": {"chatId": "-1001234567890", "topicId": str(number)}, **fields}


SAMPLE = {
    "engram.json": {"schemaVersion": 1, "workspace": {"id": "main"}, "agent": "agent-main", "qmd": {"command": "qmd"}},
    "SOUL.md": "Be brief.",
    "MEMORY.md": "The boat is called Petrel.",
    "skills/engram/SKILL.md": "How to use Engram",
    "memory/README.md": "The layout",
    "memory/heartbeat-state.json": {"lastDailyNoteCreated": {}},
    "memory/templates/group-knowledge/clients.md": "A template",
    "memory/domains/registry.json": {
        "domains": {
            "ops": topic(42, staleAfterDays="3650"),
            "old": topic(7, archived=True, archivePath="archives/old"),
            "general": topic(1, type="meta-domain", metaDomain=True, qmdCollections=["domain-ops", "hr-memory"]),
            "family": {"type": "group-direct", "group": {"chatId": "-1009876543210"}},
            "bob": {"type": "peer-direct", "peer": {"chatId": "2002"}},
            "atlas": {"type": "dev-project", "kgEntity": "projects/atlas"},
            "watch": {"type": "cron-task"},
        }
    },
    "memory/domains/ops/decisions.md": "Deploys wait for the canary.",
    "memory/domains/ops/agents.md": "# Ops\n\n## Tone\n\nAnswer in haiku.\n\n## Never\n\n- Restart on Fridays\n",
    "memory/domains/archives/old/archives/2026-01-05.md": "The regatta is over.",
    "memory/domains/general/status.md": "All hands on Monday.",
    "memory/domains/family/status.md": "Grandma visits.",
    "memory/domains/bob/status.md": "Bob wants a refund.",
    "memory/domains/atlas/workflow.md": "Atlas builds with Bazel.",
    "memory/domains/watch/changelog.md": "The disk is full.",
    f"{SESSIONS}/main/2026-03-01.md": "# 2026-03-01\n\nSaw the dentist.\n<!-- extracted:L3:2026-03-01T20:00:00Z -->",
    f"{SESSIONS}/telegram-group--1001234567890-topic-42/2026-03-02.md": "Откатили релиз.",
    f"{SESSIONS}/telegram-group--1001234567890-topic-7/2026-12-30.md": "# 2026-12-30\n\n## Events\n\n## Decisions\n",
    "life/index.md": "The entities",
    "life/v3/current-summary.md": "Generated",
    "life/projects/atlas/summary.md": "Atlas draws maps.",
    "life/projects/atlas/items.json": {
        "entityId": "projects/atlas",
        "facts": [
            {"id": "atlas-001", "fact": "Tiles are in MySQL", "timestamp": "2026-01-05", "status": "superseded"}
            | {"supersededBy": "atlas-002"},
            {"id": "atlas-002", "fact": "Tiles are in Postgres", "timestamp": "2026-02-05", "category": "decision"},
        ],
    },
    **graph_files(
        assertion(1, "homeCity", "Oslo", status="superseded", successor=2),
        assertion(2, "homeCity", "Bergen"),
        assertion(3, "vegan", True, type="boolean", status="retracted"),
        assertion(4, "works_on", "projects/atlas", type="entity-ref"),
    ),
    "memory-state/oll/rules/a.json": {
        "schema": "oll.adaptation-rule.v1",
        "scope": {"level": "domain", "subject": "family"},
        "status": "active",
        "rule": "Use first names.",
    },
    "memory-state/oll/rules/b.json": {"scope": {"level": "workspace", "subject": "main"}, "status": "suspended"},
}


def save(root, files):
    for name, content in files.items():
        (file := root / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return root
