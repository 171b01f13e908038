"""Octavia's worker, mended so that a balancer can be made with its listeners in one call.

Version 11.0.0 leaves those pending for ever. It drops a flow's named arguments unless it has a job
board, and the flow for the listeners lacks a step.
"""

from functools import partial
from typing import Any

from octavia.cmd import octavia_worker
from octavia.common.constants import AMPHORAE_NETWORK_CONFIG, LOADBALANCER_ID
from octavia.controller.worker.v2.controller_worker import ControllerWorker
from octavia.controller.worker.v2.flows.load_balancer_flows import LoadBalancerFlows
from octavia.controller.worker.v2.tasks.network_tasks import GetAmphoraeNetworkConfigs

forgetful = ControllerWorker.run_flow
incomplete = LoadBalancerFlows._create_listeners_flow


def run_flow(worker: Any, make: Any, *arguments: Any, store: Any = None, **named: Any) -> None:
    forgetful(worker, partial(make, **named), *arguments, store=store)


def listeners_flow(flows: Any) -> list[Any]:
    step = GetAmphoraeNetworkConfigs(requires=LOADBALANCER_ID, provides=AMPHORAE_NETWORK_CONFIG)
    return [step, *incomplete(flows)]


ControllerWorker.run_flow = run_flow
LoadBalancerFlows._create_listeners_flow = listeners_flow
main = octavia_worker.main
