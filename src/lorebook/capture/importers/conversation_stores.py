"""The conversation stores of Repository Memory, MemOS Local and TencentDB MemoryCore."""

from lorebook.base.jsonl import Row
from lorebook.capture.importers.databases import DatabaseImporter, DatabaseReader


class RepositoryMemory(DatabaseImporter):
    name = "repository-memory"
    tables = ("records",)
    signature_columns = frozenset(("layer", "session_id", "message_index", "content"))

    def take(self, reading: DatabaseReader) -> None:
        said = {(row["session_id"], hash(row["content"])) for row in reading.rows("records") if row["layer"] == "L0"}

        def record(row: Row) -> None:
            time, text = row.get("timestamp") or row["created_at"], row["content"]
            if row["layer"] == "L0":
                reading.message(row["id"], row["session_id"], row["role"], text, time)
            elif row["layer"] == "L1" and (row["session_id"], hash(text)) not in said:  # Most only repeat a message.
                reading.entry(row["id"], "fact", text, time)
            elif row["layer"] == "L2":
                digest = text.partition("\n\n")[2] if text.startswith("status:") else text
                reading.entry(row["id"], "digest", digest, time)
            elif row["layer"] == "L3":
                reading.note(row["id"], text, time)

        reading.each(reading.rows("records"), record)


class MemOS(DatabaseImporter):
    name = "memos"
    tables = ("chunks", "tasks", "skills")
    signature_columns = frozenset(("session_key", "turn_id", "role", "content"))

    def take(self, reading: DatabaseReader) -> None:
        def chunk(row: Row) -> None:
            if row.get("dedup_status") == "duplicate":
                return reading.job.tally.skip("marked as a duplicate")
            return reading.message(row["id"], row["session_key"], row["role"], row["content"], row["created_at"])

        def task(row: Row) -> None:
            if text := ": ".join(filter(None, (row["title"], row["summary"]))):
                status = "open" if row["status"] == "active" else "done"
                reading.entry(row["id"], "task", text, row["started_at"], status=status)

        def skill(row: Row) -> None:
            text = "\n\n".join(filter(None, map(row.get, ("name", "description", "content"))))
            reading.note(f"skills/{row['id']}", text, row.get("updated_at") or row["created_at"])

        for table, take in (("chunks", chunk), ("tasks", task), ("skills", skill)):
            reading.each(reading.rows(table), take)


class MemoryCore(DatabaseImporter):
    name = "memorycore"
    tables = ("l0_conversations", "l1_records")
    signature_columns = frozenset(("record_id", "role", "message_text"))

    def take(self, reading: DatabaseReader) -> None:
        def message(row: Row) -> None:
            session, time = row.get("session_id") or row["session_key"], row.get("timestamp") or row["recorded_at"]
            reading.message(row["record_id"], session, row["role"], row["message_text"], time)

        def record(row: Row) -> None:
            type = "event" if row.get("type") == "episodic" else "fact"
            reading.entry(row["record_id"], type, row["content"], row.get("created_time") or row["timestamp_str"])

        reading.each(reading.rows("l0_conversations"), message)
        reading.each(reading.rows("l1_records"), record)
