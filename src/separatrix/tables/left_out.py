"""The rows that a fit leaves out, counted so that the counts of runs of rows add up."""

from dataclasses import dataclass

from separatrix.findings import Finding, counted, quoted


@dataclass(frozen=True, slots=True)
class LeftOut:
    unlabelled: int = 0
    first: int = 0  # the number of the first unlabelled row
    incomplete: int = 0
    columns: tuple[str, ...] = ()  # those with a missing cell
    names: tuple[str, ...] = ()  # all the columns, in order

    def then(self, later: "LeftOut", before: int) -> "LeftOut":
        """With the rows that follow these `before` rows."""
        names, holed = self.names or later.names, {*self.columns, *later.columns}
        return LeftOut(
            self.unlabelled + later.unlabelled,
            self.first if self.unlabelled else before + later.first,
            self.incomplete + later.incomplete,
            tuple(name for name in names if name in holed),
            names,
        )

    def findings(self, target: str) -> list[Finding]:
        findings = []
        if self.unlabelled:
            message = (
                f"Left out {counted(self.unlabelled, 'row')} with no value for the target {target!r}, the first "
                f"of them row {self.first:,}. Fill in the target to use them."
            )
            findings.append(Finding("skipped_rows", message, (target,)))
        if self.columns:
            message = (
                f"Left out {counted(self.incomplete, 'row')} with a missing cell in {quoted(self.columns)}. "
                "To keep such rows, set missing to 'fill'."
            )
            findings.append(Finding("missing_values", message, self.columns))
        return findings
