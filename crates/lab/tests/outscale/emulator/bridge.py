"""The fleet's routes and rules, with bare network namespaces in place of containers."""

import socket
import subprocess
import unittest
from base64 import b64encode
from pathlib import Path
from unittest.mock import Mock

from cloudlab.isolation import run, sockets_of
from cloudlab.machines import network
from cloudlab.machines.fleet import Fleet
from cloudlab.outscale import api, fixtures
from cloudlab.outscale.layout import FILTERS_SUBNETS, layout_of

PORT = 80
POD = "10.42.1.5"
PODS = {"DestinationIpRange": "10.42.1.0/24"}
WORLD = {"DestinationIpRange": "0.0.0.0/0"}

assert [name for _, name in socket.if_nameindex()] == ["lo"], "this is not a lab's namespace"
account = fixtures.new_account()
holders, makers, servers = {}, {}, []


def start_member(member):
    """A namespace that listens on all of its addresses. It ends with this process."""
    command, pipe = ["unshare", "--net", "sh", "-c", "echo; exec cat"], subprocess.PIPE
    holders[member.id] = holder = subprocess.Popen(command, stdin=pipe, stdout=pipe)
    holder.stdout.readline()
    makers[member.id] = sockets_of(holder.pid)
    servers.append(server := makers[member.id]())
    server.bind(("", PORT))
    server.listen(100)


containers = Mock(start_machine=start_member, start_balancer=start_member)
containers.process = lambda owner: holders[owner].pid
fleet = Fleet(containers, lambda: layout_of(account), api_port=1)
makers["operator"] = sockets_of(fleet.visitors["operator"].holder.pid)


def call(name, **parameters):
    reply = api.perform(account, name, parameters)
    fleet.catch_up()
    return reply


def create(kind, **parameters):
    return call(f"Create{kind}", **parameters)[kind][f"{kind}Id"]


def launch(**parameters):
    return call("CreateVms", **{"ImageId": "ami-12345678"} | parameters)["Vms"][0]["VmId"]


def allow(group, **rule):
    tcp = {"IpProtocol": "tcp", "FromPortRange": PORT, "ToPortRange": PORT}
    call("CreateSecurityGroupRule", SecurityGroupId=group, Flow="Inbound", Rules=[tcp | rule])


def add_address(vm, address):
    run(*network.entering(holders[vm].pid), "ip", "address", "add", address, "dev", "lo")


def reaches(sender, address, source=""):
    with makers[sender]() as connection:
        connection.settimeout(0.5)
        connection.bind((source, 0))
        return connection.connect_ex((address, PORT)) == 0


def arrives(sender, receiver, address, source):
    """Whether the first packet does, even if no reply can come back."""

    def received():
        lines = Path(f"/proc/{holders[receiver].pid}/net/snmp").read_text().splitlines()
        names, counts = (line.split() for line in lines if line.startswith("Tcp:"))
        return counts[names.index("InSegs")]

    before = received()
    reaches(sender, address, source)
    return received() != before


def routed_subnet(net, block):
    subnet, table = create("Subnet", NetId=net, IpRange=block), create("RouteTable", NetId=net)
    call("LinkRouteTable", RouteTableId=table, SubnetId=subnet)
    return subnet, table


class Bridge(unittest.TestCase):
    def test_a_range_goes_to_a_vm(self):
        net = create("Net", IpRange="10.0.0.0/16")
        (near, table), (far, _) = (routed_subnet(net, f"10.0.{n}.0/24") for n in (1, 2))
        group = create("SecurityGroup", NetId=net, SecurityGroupName="nodes", Description="Nodes")
        host, peer, outsider = (
            launch(SubnetId=subnet, SecurityGroupIds=[group]) for subnet in (near, near, far)
        )
        add_address(host, POD)
        add_address(peer, "10.42.2.5")
        call("UpdateVm", VmId=host, IsSourceDestChecked=False)
        call("CreateRoute", RouteTableId=table, **PODS, VmId=host)
        self.assertTrue(reaches(peer, POD), "a subnet is not filtered unasked")
        call("CreateTags", ResourceIds=[net], Tags=[{"Key": FILTERS_SUBNETS, "Value": ""}])
        self.assertFalse(reaches(peer, POD), "no rule")
        allow(group, SecurityGroupsMembers=[{"SecurityGroupId": group}])
        self.assertTrue(reaches(peer, POD))
        self.assertTrue(reaches(outsider, "10.0.1.4"))
        self.assertFalse(reaches(outsider, POD), "its table has no route")
        self.assertFalse(reaches(host, "10.0.1.5", source=POD), "a pod is in no group")
        allow(group, IpRanges=["10.42.0.0/16", "10.42.1.0/24"])
        self.assertTrue(reaches(host, "10.0.1.5", source=POD))
        self.assertTrue(arrives(host, outsider, "10.0.2.4", source=POD))
        self.assertFalse(arrives(peer, outsider, "10.0.2.4", source="10.42.2.5"), "it is checked")

        call("CreateRoute", RouteTableId=table, DestinationIpRange="10.42.2.0/24", VmId=peer)
        self.assertFalse(arrives(host, peer, "10.42.2.5", POD), "its destination is checked")
        self.assertFalse(arrives(peer, host, POD, source="10.42.2.5"), "its source is checked")
        call("UpdateVm", VmId=peer, IsSourceDestChecked=False)
        self.assertTrue(reaches(peer, POD, source="10.42.2.5"))
        call("UpdateVm", VmId=peer, IsSourceDestChecked=True)
        self.assertFalse(reaches(peer, POD, source="10.42.2.5"))

        call("StopVms", VmIds=[host])
        self.assertFalse(reaches(peer, POD))
        call("StartVms", VmIds=[host])
        self.assertTrue(reaches(peer, POD), "its new link has the route")
        call("DeleteRoute", RouteTableId=table, **PODS)
        self.assertFalse(reaches(peer, POD))
        call("CreateRoute", RouteTableId=table, DestinationIpRange="10.42.0.0/16", VmId=host)
        self.assertTrue(reaches(peer, POD))
        call("CreateRoute", RouteTableId=table, **PODS, VmId=outsider)
        call("DeleteVms", VmIds=[outsider])
        self.assertFalse(reaches(peer, POD), "a narrower route leads nowhere")

    def test_public_addresses_need_routes(self):
        net, gateway = create("Net", IpRange="10.1.0.0/16"), create("InternetService")
        call("LinkInternetService", InternetServiceId=gateway, NetId=net)
        (front, public), (back, private) = (routed_subnet(net, f"10.1.{n}.0/24") for n in (1, 2))
        group = create("SecurityGroup", NetId=net, SecurityGroupName="open", Description="Open")
        allow(group, IpRanges=["0.0.0.0/0"])
        bastion, node = launch(SubnetId=front, SecurityGroupIds=[group]), launch(SubnetId=back)
        address = call("CreatePublicIp")["PublicIp"]["PublicIp"]
        call("LinkPublicIp", VmId=bastion, PublicIp=address)
        self.assertFalse(reaches("operator", address))
        call("CreateRoute", RouteTableId=public, **WORLD, GatewayId=gateway)
        self.assertTrue(reaches("operator", address))
        nat = create("NatService", SubnetId=front, PublicIpId=create("PublicIp"))
        self.assertFalse(reaches(node, address))
        call("CreateRoute", RouteTableId=private, **WORLD, NatServiceId=nat)
        self.assertTrue(reaches(node, address))

    def test_a_balancer_of_the_public_cloud_has_a_group_by_name(self):
        group = create("SecurityGroup", SecurityGroupName="backends", Description="Backends")
        vm = call("CreateVms", ImageId="ami-12345678", SecurityGroupIds=[group])["Vms"][0]
        listener = {"LoadBalancerPort": PORT, "LoadBalancerProtocol": "TCP", "BackendPort": PORT}
        place = {"LoadBalancerName": "web", "SubregionNames": ["eu-west-2a"]}
        name = call("CreateLoadBalancer", **place, Listeners=[listener])["LoadBalancer"]["DnsName"]
        self.assertTrue(reaches("operator", fleet.resolve(name)[0]))
        [balancer] = fleet.layout.balancers
        self.assertFalse(reaches(balancer.id, vm["PrivateIp"]))
        member = {"AccountId": "outscale-elb", "SecurityGroupName": "outscale-elb-sg"}
        allow(group, SecurityGroupsMembers=[member])
        self.assertTrue(reaches(balancer.id, vm["PrivateIp"]))

    def test_an_image_lasts_while_it_is_listed_or_in_use(self):
        account.is_written = fleet.has_image
        baker = launch()
        call("StopVms", VmIds=[baker])
        image = create("Image", VmId=baker, ImageName="baked")
        containers.write_image.assert_called_once_with(image, baker)
        section = b"-----BEGIN OUTSCALE SECTION-----\nfilter_private_section=true\n"
        section += b"-----END OUTSCALE SECTION-----\n"
        vm = launch(ImageId=image, UserData=b64encode(section + b"#cloud-config").decode())
        machine = fleet.members[vm]
        self.assertEqual((machine.image, machine.user_data), (image, b"#cloud-config"))
        call("RebootVms", VmIds=[vm])
        containers.restart.assert_called_once_with(vm)
        call("DeleteImage", ImageId=image)
        containers.remove_image.assert_not_called()
        call("DeleteVms", VmIds=[vm])
        containers.remove_image.assert_called_once_with(image)


unittest.main()
