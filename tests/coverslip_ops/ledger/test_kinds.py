"""No way of taking something away may be missing from the ledger."""

import ast
from pathlib import Path

from coverslip_ops.ledger.kinds import REMOVALS
from tests.support.helpers import ROOT

# An action that begins with one of these adds or reads, or edits work, which a restore sets back like all other work.
TAKES_NOTHING_AWAY = (
    "adopted", "allowed", "analysed", "archived", "assigned", "confirmed", "connected", "converted", "downloaded",
    "drafted", "exported", "finished", "granted", "handed", "imported", "labelled", "opened", "predicted", "promoted",
    "reactivated", "reopened", "reserved", "restored", "retried", "sent", "signed in", "started", "wrote",
    "added class", "added member", "added reader", "added study cases",
    "created invitation", "created project", "created study", "created token", "created user",
    "changed case", "changed class", "changed display windows",
    "changed project", "changed slide", "changed study",
    "cancelled job", "closed assignment", "deleted class", "discarded assignment", "discarded import",
    "confirmed outlining", "viewed label image",
    "added note", "replied to note", "changed note", "deleted note", "resolved question",
    "removed study cases", "unassigned slide", "undid import", "withdrew draft", "withdrew labels",
    "gave slides", "took back slides",  # having a slide grants no right
    "changed mail address",  # an address lets nobody in
    "was locked out",  # for a quarter of an hour
    "was refused by identity provider",  # which is asked again after a restore
    "repeated removal", "suspended user",  # a restore's own
)  # fmt: skip
# The actions of the calls that work theirs out, by the expression.
COMPUTED = {
    "f'erased {target.noun}'": {"erased case", "erased slide"},
    "action": {"finished blind slide", "reopened blind slide"},
}


def values_of(expression):
    if isinstance(expression, ast.Constant):
        return {expression.value}
    if isinstance(expression, ast.IfExp):
        return values_of(expression.body) | values_of(expression.orelse)
    return COMPUTED[ast.unparse(expression)]


def audited_actions():
    actions = set()
    for package in ("platform", "annotations", "training", "studies"):
        for path in Path(ROOT, package).rglob("*.py"):
            source = path.read_text()
            for node in ast.walk(ast.parse(source)) if "record_event(" in source else ():
                if isinstance(node, ast.Call) and ast.unparse(node.func) == "record_event":
                    actions |= values_of(node.args[1])
    return actions


def test_every_audited_action_is_in_the_ledger_or_takes_nothing_away():
    """If a new action takes access or a patient's data away, add it to `REMOVALS`. Otherwise list it above."""
    harmless = {action for action in audited_actions() if action.startswith(TAKES_NOTHING_AWAY)}
    assert audited_actions() - harmless == set(REMOVALS)
