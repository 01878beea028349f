"""A locked protocol as one HTML page, for those who approve it. It is made from the lock alone."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from markupsafe import Markup

from validation.protocol.base import Protocol
from validation.record.lock import LockFile
from validation.report.ci import SYNTHETIC
from validation.report.sandbox import environment
from validation.wording import printable

if TYPE_CHECKING:
    from validation.record.signatures import Signature


def render_plan(lock: LockFile, protocols: Mapping[str, Protocol], signatures: Sequence["Signature"]) -> str:
    shared = {"lock": lock.lock, "lock_hash": lock.hash, "SYNTHETIC": SYNTHETIC}

    def render(template: str, protocol: Protocol, **more: object) -> str:
        """Macros see only globals, so each protocol has an environment of its own."""
        sandbox = environment()
        sandbox.globals |= {**shared, "protocol": protocol, **more}
        return sandbox.get_template(template).render()

    studies = [Markup(render("plan/study.html", protocol, name=name)) for name, protocol in protocols.items()]
    return printable(render("plan.html", protocols[""], protocols=protocols, studies=studies, signatures=signatures))
