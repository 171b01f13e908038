"""What the emulator refuses, and the traps that it keeps."""

import unittest
from base64 import b64encode

from cloudlab.outscale import api, fixtures, spec
from cloudlab.outscale.census import census
from cloudlab.outscale.errors import ApiError, NotInTheLab
from cloudlab.outscale.filters import FILTERS

IMAGE = {"ImageId": "ami-12345678"}
TCP = {"LoadBalancerPort": 443, "LoadBalancerProtocol": "TCP", "BackendPort": 6443}


class Strictness(unittest.TestCase):
    def setUp(self):
        self.account = fixtures.new_account()
        self.net = self.create("Net", IpRange="10.0.0.0/16")
        self.subnet = self.create("Subnet", NetId=self.net, IpRange="10.0.0.0/24")

    def call(self, name, **parameters):
        return api.perform(self.account, name, parameters)

    def create(self, kind, **parameters):
        return self.call(f"Create{kind}", **parameters)[kind][f"{kind}Id"]

    def launch(self, **parameters):
        return self.call("CreateVms", **IMAGE, **parameters)["Vms"][0]["VmId"]

    def read(self, vm):
        return self.call("ReadVms", Filters={"VmIds": [vm]})["Vms"][0]

    def refused(self, code, name, **parameters):
        before = census(self.account)
        with self.assertRaisesRegex(ApiError, f"^{code}: "):
            self.call(name, **parameters)
        self.assertEqual(census(self.account), before)

    def test_requests_and_replies_are_held_to_their_schemas(self):
        self.refused(3001, "CreateNet", IpRange="10.1.0.0/16", Tags=[])
        self.refused(3001, "CreatePublicIp", ClientToken="once")
        self.refused(3001, "ReadLoadBalancers", ResultsPerPage=1)
        self.refused(3001, "ReadVms", Filters={"States": ["running"]})
        self.refused(7000, "CreateNet")
        self.refused(4108, "CreateVms", **IMAGE, SubnetId=None)
        with self.assertRaisesRegex(RuntimeError, "no CreateNetResponse"):
            api.finished("CreateNetResponse", {"Net": {"Colour": "red"}})

    def test_what_it_lacks_is_not_ignored(self):
        self.assertRaises(NotInTheLab, self.call, "ReadDhcpOptions")
        self.assertRaises(NotInTheLab, self.launch, TpmEnabled=True)

    def test_its_filters_are_the_apis(self):
        for listing, filters in FILTERS.items():
            call = "ReadVmsState" if listing == "VmStates" else f"Read{listing}"
            known = spec.named(f"{call}Request")["properties"]["Filters"]["properties"]
            self.assertLessEqual(set(filters), set(known), listing)
            self.assertIn("ResponseContext", self.call(call))

    def test_passing_states_refuse_calls(self):
        vm = self.launch(SubnetId=self.subnet)
        self.account.passing_seconds = 3600
        self.refused(6003, "StopVms", VmIds=[vm])
        self.refused(6003, "UpdateVm", VmId=vm, IsSourceDestChecked=False)
        self.account.hurry()
        self.refused(6003, "UpdateVm", VmId=vm, VmType="tinav6.c2r4")
        self.call("DeleteVms", VmIds=[vm])
        self.refused(6003, "StartVms", VmIds=[vm])
        self.refused(9029, "DeleteSubnet", SubnetId=self.subnet)

    def test_a_balancer_lingers(self):
        name = {"LoadBalancerName": "api"}
        balancer = {**name, "Listeners": [TCP], "LoadBalancerType": "internal"}
        self.refused(3002, "CreateLoadBalancer", **balancer, SubregionNames=["eu-west-2a"])
        balancer["Subnets"] = [self.subnet]
        self.refused(4036, "CreateLoadBalancer", **balancer | {"LoadBalancerName": "x" * 33})
        udp = TCP | {"LoadBalancerProtocol": "UDP"}
        self.refused(4053, "CreateLoadBalancer", **balancer | {"Listeners": [udp]})
        self.call("CreateLoadBalancer", **balancer)
        self.account.passing_seconds = 3600
        self.call("DeleteLoadBalancer", **name)
        self.refused(9013, "CreateLoadBalancer", **balancer)
        self.refused(9029, "DeleteSubnet", SubnetId=self.subnet)
        self.account.hurry()
        self.call("DeleteSubnet", SubnetId=self.subnet)

    def test_a_group_is_in_use_while_a_rule_names_it(self):
        new = {"NetId": self.net, "Description": "A group"}
        one, other = (self.create("SecurityGroup", **new, SecurityGroupName=n) for n in "ab")
        rules = [{"SecurityGroupsMembers": [{"SecurityGroupId": one}]}]
        rule = {"SecurityGroupId": other, "Flow": "Inbound", "Rules": rules}
        self.call("CreateSecurityGroupRule", **rule)
        self.refused(9005, "CreateSecurityGroupRule", **rule)
        self.refused(9029, "DeleteSecurityGroup", SecurityGroupId=one)
        self.call("DeleteSecurityGroupRule", **rule)
        self.call("DeleteSecurityGroup", SecurityGroupId=one)
        self.refused(9029, "DeleteNet", NetId=self.net)

    def test_quotas_and_limits(self):
        self.account.limits["core_limit"] = 6
        self.launch(VmType="tinav6.c4r8p2", SubnetId=self.subnet, PrivateIps=["10.0.0.10"])
        self.refused(10029, "CreateVms", **IMAGE, VmType="tinav6.c4r8p2")
        self.refused(9029, "CreateVms", **IMAGE, SubnetId=self.subnet, PrivateIps=["10.0.0.10"])
        self.refused(4030, "CreateVms", **IMAGE, SubnetId=self.subnet, PrivateIps=["10.0.0.3"])
        self.refused(4106, "CreateVms", **IMAGE, UserData="A" * (500 * 1024 + 4))
        for code, disk in [
            (4078, {"VolumeSize": 9}),
            (4029, {"VolumeType": "gp2", "Iops": 100}),
            (4029, {"VolumeType": "io1", "Iops": 3001}),
        ]:
            mappings = [{"DeviceName": "/dev/sda1", "Bsu": disk}]
            self.refused(code, "CreateVms", **IMAGE, BlockDeviceMappings=mappings)
        self.refused(8018, "DeleteVms", VmIds=[self.launch(DeletionProtection=True)])

    def test_a_volume_only_grows_and_stays_while_it_is_linked(self):
        vm = self.launch(BootOnCreation=False)
        self.assertEqual(self.read(vm)["State"], "stopped")
        volume = {"VolumeId": self.create("Volume", SubregionName="eu-west-2a", Size=20)}
        self.call("LinkVolume", **volume, VmId=vm, DeviceName="/dev/xvdb")
        self.refused(4078, "UpdateVolume", **volume, Size=19)
        self.assertEqual(self.call("UpdateVolume", **volume, Size=21)["Volume"]["Size"], 21)
        self.refused(9029, "DeleteVolume", **volume)
        self.call("UnlinkVolume", **volume)
        self.assertTrue(self.create("Snapshot", **volume).startswith("snap-"))
        self.call("DeleteVolume", **volume)
        self.refused(5064, "DeleteVolume", **volume)

    def test_a_client_token_outlives_its_vm(self):
        vm = self.launch(ClientToken="once")
        self.refused(4091, "CreateVms", **IMAGE, ClientToken="once", VmType="t2.nano")
        self.call("DeleteVms", VmIds=[vm])
        self.assertEqual(self.launch(ClientToken="once"), vm)
        self.assertEqual(self.read(vm)["State"], "terminated")

    def test_only_a_tag_keeps_a_public_ip_through_a_stop(self):
        address = self.call("CreatePublicIp")["PublicIp"]["PublicIp"]
        section = "-----BEGIN OUTSCALE SECTION-----\n{}\n-----END OUTSCALE SECTION-----"
        tag = section.format(f"tags.osc.fcu.eip.auto-attach={address}")
        for user_data, is_kept in [("", False), (tag, True)]:
            vm = self.launch(UserData=b64encode(user_data.encode()).decode())
            self.call("LinkPublicIp", VmId=vm, PublicIp=address)
            self.call("StopVms", VmIds=[vm])
            self.call("StartVms", VmIds=[vm])
            self.assertEqual(self.read(vm)["PublicIp"] == address, is_kept)


unittest.main()
