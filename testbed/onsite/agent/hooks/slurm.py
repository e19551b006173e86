"""Associate accounts with the policy's slurm_account."""

from __future__ import annotations

from ..core import system
from ..core.policy import Policy


def add(policy: Policy, name: str) -> None:
    if not _exists(policy, name):
        qos = policy.values["slurm_qos"]
        limits = [f"qos={qos}", f"defaultqos={qos.partition(',')[0]}"] if qos else []
        system.check(["sacctmgr", "-i", "add", *_association(policy, name), *limits])


def remove(policy: Policy, name: str) -> None:
    argv = ["sacctmgr", "-i", "delete", *_association(policy, name)]

    def is_gone() -> bool:
        return not _exists(policy, name) or system.run(argv).ok

    # slurmdbd refuses until it has heard that the cancelled jobs have ended.
    if not system.wait_for(is_gone, pause=2):
        system.check(argv)


def _association(policy: Policy, name: str) -> list[str]:
    return ["user", f"name={name}", f"account={policy.values['slurm_account']}"]


def _exists(policy: Policy, name: str) -> bool:
    where = [f"user={name}", f"account={policy.values['slurm_account']}"]
    return bool(system.check(["sacctmgr", "-nP", "show", "association", *where, "format=user"]).strip())
