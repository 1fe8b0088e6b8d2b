"""Each thread is a file in `~/.made-up/journals`, with one row for each thing that was said."""

from lorebook.hosts.transcripts import TranscriptHistory, TurnReader


class Journal(TurnReader):
    has_header = False

    @staticmethod
    def recognises(row):
        return {"thread", "step", "voice"} <= row.keys()

    def take(self, row):
        self.begin(row["step"], row, row["thread"], row["root"])
        (self.prompt if row["voice"] == "human" else self.reply)(row["said"], row)


class History(TranscriptHistory):
    reader = Journal
    subfolder = "journals"
