"""What a load balancer listens to, and where it sends it."""

from cloudlab import Json
from cloudlab.outscale.account import Account, require_state
from cloudlab.outscale.errors import MISSING_PARAMETER, NotInTheLab, require, require_between
from cloudlab.outscale.kinds import BALANCERS, VMS
from cloudlab.outscale.registry import HANDLERS, call
from cloudlab.outscale.views import reply_with

PROTOCOLS = ("TCP", "SSL", "HTTP", "HTTPS")


def active(account: Account, name: str) -> Json:
    return require_state(account.find(BALANCERS, LoadBalancerName=name), "active")


def add_listeners(balancer: Json, listeners: list[Json]) -> None:
    require(listeners, MISSING_PARAMETER, "Listeners is empty.")
    for listener in listeners:
        port, front = listener["LoadBalancerPort"], listener["LoadBalancerProtocol"]
        back = listener.get("BackendProtocol") or front
        require(front in PROTOCOLS and back in PROTOCOLS, 4053, f"The protocols are {PROTOCOLS}.")
        require(("HTTP" in front) == ("HTTP" in back), 4054, "The protocols' layers differ.")
        if {front, back} & {"SSL", "HTTPS"} or "ServerCertificateId" in listener:
            raise NotInTheLab("a listener with TLS")
        require_between("LoadBalancerPort", port, 1, 65535, 4037)
        require_between("BackendPort", listener["BackendPort"], 1, 65535, 4028)
        is_free = all(each["LoadBalancerPort"] != port for each in balancer["Listeners"])
        require(is_free, 9012, f"The port {port} has a listener already.")
        balancer["Listeners"].append(listener | {"BackendProtocol": back})


@call
def create_load_balancer_listeners(
    account: Account, load_balancer_name: str, listeners: list[Json]
) -> Json:
    balancer = active(account, load_balancer_name)
    add_listeners(balancer, listeners)
    return reply_with(account, BALANCERS, balancer)


@call
def delete_load_balancer_listeners(
    account: Account, load_balancer_name: str, load_balancer_ports: list[int]
) -> Json:
    balancer = active(account, load_balancer_name)
    require(load_balancer_ports, MISSING_PARAMETER, "LoadBalancerPorts is empty.")
    by_port = {each["LoadBalancerPort"]: each for each in balancer["Listeners"]}
    for port in load_balancer_ports:
        require(by_port.pop(port, None), 5028, f"The port {port} has no listener.")
    balancer["Listeners"] = list(by_port.values())
    return reply_with(account, BALANCERS, balancer)


@call
def link_load_balancer_backend_machines(
    account: Account, load_balancer_name: str, backend_vm_ids: list[str] | None = None
) -> None:
    balancer = active(account, load_balancer_name)
    require(backend_vm_ids, MISSING_PARAMETER, "BackendVmIds is empty.")
    for vm_id in backend_vm_ids or []:
        vm = require_state(account.get(VMS, vm_id), "pending", "running", "stopping", "stopped")
        require(vm["NetId"] == balancer["NetId"], 4086, f"'{vm_id}' is elsewhere.")
        if vm_id not in balancer["BackendVmIds"]:
            balancer["BackendVmIds"].append(vm_id)


@call
def unlink_load_balancer_backend_machines(
    account: Account, load_balancer_name: str, backend_vm_ids: list[str] | None = None
) -> None:
    balancer = active(account, load_balancer_name)
    require(backend_vm_ids, MISSING_PARAMETER, "BackendVmIds is empty.")
    gone = [account.get(VMS, vm_id)["id"] for vm_id in backend_vm_ids or []]
    balancer["BackendVmIds"] = [each for each in balancer["BackendVmIds"] if each not in gone]


HANDLERS["RegisterVmsInLoadBalancer"] = link_load_balancer_backend_machines
HANDLERS["DeregisterVmsInLoadBalancer"] = unlink_load_balancer_backend_machines


@call
def read_vms_health(
    account: Account, load_balancer_name: str, backend_vm_ids: list[str] | None = None
) -> Json:
    balancer = account.find(BALANCERS, LoadBalancerName=load_balancer_name)

    def health(vm_id: str) -> Json:
        require(vm_id in balancer["BackendVmIds"], 5003, f"'{vm_id}' is no backend.")
        is_running = account.get(VMS, vm_id)["State"] == "running"
        if is_running and account.is_healthy(load_balancer_name, vm_id):
            return {"VmId": vm_id, "State": "UP"}
        return {"VmId": vm_id, "State": "DOWN", "StateReason": "Instance"}

    return {"BackendVmHealth": list(map(health, backend_vm_ids or balancer["BackendVmIds"]))}
