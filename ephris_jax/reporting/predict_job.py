"""From two tables to a table of predictions."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ephris_jax.errors import EphrisError
from ephris_jax.estimators.predictor import Predictor
from ephris_jax.estimators.problem import Encodings, Problem
from ephris_jax.estimators.trust import HeldOut, check_trust, hold_out
from ephris_jax.explanation import NUM_REASONS, Explanation, explain
from ephris_jax.readers.files.paths import Paths
from ephris_jax.readers.files.tables import TableOptions, input_files, read_tables
from ephris_jax.reporting.output import check_outputs, write_table
from ephris_jax.reporting.progress import progress, say
from ephris_jax.reporting.results import Column, result_columns, suspect_columns
from ephris_jax.reporting.summary import describe_graph, describe_target
from ephris_jax.storage.loading import load_model
from ephris_jax.text import quoted

if TYPE_CHECKING:
    from ephris_jax.estimators.suspects import Suspects


@dataclasses.dataclass(frozen=True)
class PredictJob:
    nodes: Paths
    edges: Paths | None
    output: str
    options: TableOptions = dataclasses.field(default_factory=TableOptions)
    class_shares: Mapping[str, float] | None = None
    check: bool = True
    escape_formulas: bool = True
    overwrite: bool = False
    checkpoint: str | None = None
    device: str = "auto"
    dtype: str | None = None
    seed: int = 0
    explain: bool = False
    suspects: str | None = None
    report: str | None = None


class _Solved(NamedTuple):
    problem: Problem
    answer: np.ndarray | None  # None where every label is known
    held_out: HeldOut | None  # None where the check is skipped
    explanation: Explanation | None  # None where there is no answer, or no reasons are asked for

    @property
    def reasons(self) -> np.ndarray:
        if self.explanation is None:
            return np.full((self.problem.graph.num_listed_nodes, NUM_REASONS), "", object)
        return self.explanation.reasons


def run_job(job: PredictJob) -> None:
    inputs = input_files(job.nodes, job.edges, job.options)
    outputs = {"output": job.output, "suspects": job.suspects, "report": job.report}
    check_outputs(outputs, [*inputs, job.checkpoint], job.overwrite)
    predictor = Predictor(load_model(job.checkpoint), job.dtype, job.device, job.seed)
    with progress("reading the tables") as step:
        graph = read_tables(job.nodes, job.edges, job.options)
        if job.class_shares and len(graph.targets) > 1:
            raise EphrisError("--class_shares is for one --label at a time")
        encodings = Encodings(graph, predictor)
        problems = [Problem.pose(encodings, each, job.class_shares, job.options.exact_labels) for each in graph.targets]
        summary = list(
            describe_graph(problems[0].graph if len(problems) == 1 else graph, predictor.unused_inputs(graph))
        )
        say(summary)
        solved = [_solve(problem, job, step) for problem in problems]
        step("writing the predictions")
        reasons = [each.reasons for each in solved if job.explain]
        _write(job.output, result_columns(problems, [each.answer for each in solved], reasons), job)
        # The predictions are safe before the slower extras start.
        suspects = [_suspects(each, step) for each in solved] if job.suspects or job.report else []
        if job.suspects:
            _write(job.suspects, suspect_columns(problems, suspects), job)
        if job.report:
            from ephris_jax.reporting import page

            step("making the report")
            sections = [page.build_section(*each, own) for each, own in zip(solved, suspects, strict=True)]
            page.write_report(job.report, sections, summary, inputs, job.output, job.suspects)
            say([f"Wrote the report to {job.report}"])


def _solve(problem: Problem, job: PredictJob, step: Callable[[str], None]) -> _Solved:
    """Reports on one target, and predicts it unless every label is known."""
    say(describe_target(problem.graph, problem.target, problem.inspection.warnings))
    held_out = None
    if job.check:
        step("preparing the graph")
        held_out = hold_out(problem, lambda number, total: step(f"checking, pass {number} of {total}"))
        say([str(check_trust(problem, held_out))])
    if not len(problem.graph.query_rows(problem.target)):
        say(["No label is empty, so nothing is predicted. If a value such as -999 means unknown, pass --unlabelled."])
        return _Solved(problem, None, held_out, None)
    step("predicting")
    answer, explanation = problem.answer(), None
    if job.explain:
        step("explaining")
        explanation = explain(problem, answer)
    return _Solved(problem, answer, held_out, explanation)


def _suspects(solved: _Solved, step: Callable[[str], None]) -> "Suspects":
    from ephris_jax.estimators.suspects import find_suspects

    return find_suspects(
        solved.problem, solved.held_out, lambda number, total: step(f"judging the labels, pass {number} of {total}")
    )


def _write(path: str, columns: Sequence[Column], job: PredictJob) -> None:
    if escaped := write_table(path, columns, job.escape_formulas):
        say([f"Cells that a spreadsheet would run got a leading ' ({escaped:,}); --noescape_formulas keeps them."])
    say([f"Wrote {len(columns[0][1]):,} rows to {path}"])


def parse_class_shares(pairs: Iterable[str]) -> dict[str, float]:
    """From `fraud=0.02` or `fraud=2%`."""
    shares = {}
    for pair in pairs:
        label, _, share = pair.rpartition("=" if "=" in pair else ":")
        try:
            shares[label.strip()] = float(share.removesuffix("%")) / (100 if share.endswith("%") else 1)
        except ValueError:
            label = ""
        if not label:
            raise EphrisError(f"--class_shares takes pairs such as fraud=0.02, not {quoted(pair)}")
    return shares
