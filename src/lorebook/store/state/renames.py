"""What domains and subjects are called now. Items keep, in the log, the names under which they were written.

This is the one part of the fold that reaches across targets. It depends only on the set of renamings, so an item
that arrives after one, under the old name, lands where the others did.
"""

from collections import defaultdict

from lorebook.base.values.views import View
from lorebook.store.database import Database
from lorebook.store.kinds.declarations import DOMAIN_MERGED, SUBJECT_RENAMED
from lorebook.store.state.rows import Declaration, ItemRow

RENAMINGS = (DOMAIN_MERGED, SUBJECT_RENAMED)


class Names:
    def __init__(self, database: Database) -> None:
        sql = "SELECT * FROM declarations WHERE kind IN (?, ?) ORDER BY kind, sequence, target"
        self.renamings = list(map(Declaration._make, database.rows(sql, *RENAMINGS)))
        self._domains: dict[str, dict[str, str]] = defaultdict(dict)
        self._subjects: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        # Merged domains come first, since they share their subjects.
        for rename in self.renamings:
            is_merge = rename.kind == DOMAIN_MERGED
            aliases = self._domains[rename.persona] if is_merge else self.aliases(rename.persona, rename.domain)
            old, new = aliases.get(rename.name, rename.name), aliases.get(rename.value, rename.value)
            new = rename.value if new == old else new
            aliases |= {alias: new for alias, name in aliases.items() if name == old} | {old: new}
            aliases.pop(new, None)

    def domain(self, persona: str, domain: str) -> str:
        return self._domains[persona].get(domain, domain)

    def subject(self, persona: str, domain: str, subject: str) -> str:
        return self.aliases(persona, domain).get(subject, subject)

    def present(self, view: View, subject: str) -> str:
        """What a subject is called in the first of a view's domains that has renamed it."""
        renamed = (self.subject(view.persona, domain, subject) for domain in view.reads)
        return next((name for name in renamed if name != subject), subject)

    def aliases(self, persona: str, domain: str) -> dict[str, str]:
        """Each former name of a domain's subjects, with the present one."""
        return self._subjects[persona, self.domain(persona, domain)]

    def applied(self, row: ItemRow) -> ItemRow:
        subject = row.subject and self.subject(row.persona, row.domain, row.subject)
        return row._replace(domain=self.domain(row.persona, row.domain), subject=subject)
