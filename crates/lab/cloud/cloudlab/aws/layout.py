"""Describes an account's instances, security groups and balancers for the fleet."""

from collections.abc import Iterator
from ipaddress import IPv4Interface, IPv4Network

from cloudlab import Json
from cloudlab.aws import emulator
from cloudlab.aws.account import Account
from cloudlab.aws.mends.balancers import all_balancers, interfaces_of, listeners_of
from cloudlab.aws.mends.target_groups import all_target_groups, forwards_to
from cloudlab.aws.model import having, values_at
from cloudlab.machines.model import (
    EVERYWHERE,
    Balancer,
    Check,
    Layout,
    Listener,
    Machine,
    Port,
    Rule,
    Target,
)


def rule_for(permission: Json) -> Rule:
    protocol = permission["IpProtocol"]
    has_ports = protocol in ("tcp", "udp", "6", "17")
    return Rule(
        protocol=None if protocol == "-1" else protocol,
        ports=(permission["FromPort"], permission["ToPort"]) if has_ports else None,
        ranges=tuple(values_at(permission, "IpRanges.CidrIp")),
        groups=tuple(values_at(permission, "UserIdGroupPairs.GroupId")),
    )


class Surveyor:
    """Reads one region."""

    def __init__(self, account: Account, region: str) -> None:
        self.account, self.region = account, region

    def add_to(self, layout: Layout) -> None:
        for instance in self.account.where(self.region, "Instances", "State.Name", "running"):
            machine = self.machine(instance)
            layout.machines.append(machine)
            for name in (machine.hostname, instance["PrivateDnsName"]):
                layout.names[name] = [machine.port.address]
            if machine.port.public_address:
                layout.names[instance["PublicDnsName"]] = [machine.port.public_address]
        for balancer in having(all_balancers(self.account, self.region), "Type", "network"):
            arn = balancer["LoadBalancerArn"]
            interfaces = interfaces_of(self.account, self.region, arn)
            ports, listeners = tuple(map(self.port, interfaces)), tuple(self.listeners(arn))
            layout.balancers.append(Balancer("lb-" + arn.rpartition("/")[2], ports, listeners))
            path = (
                "PrivateIpAddress" if balancer["Scheme"] == "internal" else "Association.PublicIp"
            )
            layout.names[balancer["DNSName"].lower()] = list(values_at(interfaces, path))

    def machine(self, instance: Json) -> Machine:
        instance_id = instance["InstanceId"]
        key = emulator.backend("ec2", self.region).key_pairs.get(instance.get("KeyName"))
        return Machine(
            id=instance_id,
            hostname=instance["PrivateDnsName"].partition(".")[0],
            port=self.port(instance["NetworkInterfaces"][0]),
            user_data=self.account.user_data[instance_id],
            public_keys=(key.material_public.decode(),) if key else (),
        )

    def port(self, interface: Json) -> Port:
        subnet = self.account.one(self.region, "Subnets", interface["SubnetId"])
        prefix = IPv4Network(subnet["CidrBlock"]).prefixlen
        group_ids = tuple(sorted(values_at(interface, "Groups.GroupId")))
        groups = [self.account.one(self.region, "SecurityGroups", each) for each in group_ids]
        rules = tuple(map(rule_for, values_at(groups, "IpPermissions")))
        route = self.way_out(subnet["SubnetId"])
        public = next(values_at(interface, "Association.PublicIp"), None)
        public = public if "GatewayId" in route else None
        return Port(
            interface=IPv4Interface(f"{interface['PrivateIpAddress']}/{prefix}"),
            network=subnet["VpcId"],
            groups=group_ids,
            # Only a balancer can be without groups, and it is then open.
            rules=rules if groups else (Rule(ranges=(EVERYWHERE,)),),
            public_address=public,
            outward_address=public or self.nat_address(route),
        )

    def way_out(self, subnet_id: str) -> Json:
        """The subnet's default route, or an empty one."""
        vpc = self.account.one(self.region, "Subnets", subnet_id)["VpcId"]
        result = self.account.call("ec2", self.region, "DescribeRouteTables")
        tables = having(result["RouteTables"], "VpcId", vpc)
        own = having(tables, "Associations.SubnetId", subnet_id)
        routes = values_at(own or having(tables, "Associations.Main", True), "Routes")
        working = having(having(routes, "DestinationCidrBlock", EVERYWHERE), "State", "active")
        return working[0] if working else {}

    def nat_address(self, route: Json) -> str | None:
        if "NatGatewayId" not in route:
            return None
        gateway = self.account.one(self.region, "NatGateways", route["NatGatewayId"])
        leads_out = "GatewayId" in self.way_out(gateway["SubnetId"])
        return gateway["NatGatewayAddresses"][0]["PublicIp"] if leads_out else None

    def listeners(self, balancer_arn: str) -> Iterator[Listener]:
        groups = all_target_groups(self.account, self.region)
        for listener in listeners_of(self.account, self.region, balancer_arn):
            arn = forwards_to(listener)[0]
            [group] = having(groups, "TargetGroupArn", arn)
            port = group["HealthCheckPort"]
            check = Check(
                protocol=group["HealthCheckProtocol"],
                port=int(port) if port.isdigit() else None,
                path=group.get("HealthCheckPath", "/"),
                statuses=group.get("Matcher", {}).get("HttpCode", "200-399"),
            )
            yield Listener(listener["Port"], arn, tuple(self.targets(arn)), check)

    def targets(self, group_arn: str) -> Iterator[Target]:
        group = emulator.backend("elbv2", self.region).target_groups[group_arn]
        for target in group.targets.values():
            for instance in self.account.where(
                self.region, "Instances", "InstanceId", target["Id"]
            ):
                yield Target(target["Id"], instance["PrivateIpAddress"], int(target["Port"]))
