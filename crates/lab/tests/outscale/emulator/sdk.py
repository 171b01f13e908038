"""A site's whole life, through the makers' SDK and the operator's variables."""

import unittest
from base64 import b64encode

from osc_sdk_python import Gateway
from requests import HTTPError

api = Gateway(limiter_max_requests=1000, max_retries=0)
SECTION = b"-----BEGIN OUTSCALE SECTION-----\ntags.role=node\n-----END OUTSCALE SECTION-----\n"


def create(kind, **parameters):
    return getattr(api, f"Create{kind}")(**parameters)[kind][f"{kind}Id"]


class Life(unittest.TestCase):
    def assert_refused(self, status, code, call, **parameters):
        with self.assertRaises(HTTPError) as caught:
            call(**parameters)
        reply = caught.exception.response
        self.assertEqual((reply.status_code, reply.json()["Errors"][0]["Code"]), (status, code))

    def test_a_site_comes_and_goes(self):
        self.assertEqual(len(api.ReadSubregions()["Subregions"]), 3)
        net = create("Net", IpRange="10.0.0.0/16")
        subnet = create("Subnet", NetId=net, IpRange="10.0.1.0/24", SubregionName="eu-west-2b")
        gateway = create("InternetService")
        api.LinkInternetService(InternetServiceId=gateway, NetId=net)
        table = create("RouteTable", NetId=net)
        link = api.LinkRouteTable(RouteTableId=table, SubnetId=subnet)["LinkRouteTableId"]
        api.CreateRoute(RouteTableId=table, DestinationIpRange="0.0.0.0/0", GatewayId=gateway)
        ip = create("PublicIp")
        nat = create("NatService", SubnetId=subnet, PublicIpId=ip)
        group = create("SecurityGroup", NetId=net, SecurityGroupName="nodes", Description="Nodes")
        rule = {"IpProtocol": "4", "SecurityGroupsMembers": [{"SecurityGroupId": group}]}
        api.CreateSecurityGroupRule(SecurityGroupId=group, Flow="Inbound", Rules=[rule])

        vms = self.launch(subnet, group)
        pods = {"RouteTableId": table, "DestinationIpRange": "10.42.0.0/24"}
        api.CreateRoute(**pods, VmId=vms[0])
        self.assertEqual(
            api.UpdateRoute(**pods, VmId=vms[1])["RouteTable"]["Routes"][2]["VmId"], vms[1]
        )
        self.bake(vms[0])
        self.balance(subnet, group, vms)

        self.assert_refused(409, "9029", api.DeleteSubnet, SubnetId=subnet)
        api.DeleteVms(VmIds=vms)
        states = api.ReadVmsState(AllVms=True)["VmStates"]
        self.assertEqual([vm["VmState"] for vm in states], ["terminated"] * 5)
        [routed] = api.ReadRouteTables(Filters={"RouteStates": ["blackhole"]})["RouteTables"]
        self.assertEqual(routed["RouteTableId"], table)
        api.DeleteNatService(NatServiceId=nat)
        api.DeletePublicIp(PublicIpId=ip)
        api.UnlinkRouteTable(LinkRouteTableId=link)
        api.DeleteRouteTable(RouteTableId=table)
        api.DeleteSecurityGroup(SecurityGroupId=group)
        api.DeleteSubnet(SubnetId=subnet)
        api.UnlinkInternetService(InternetServiceId=gateway, NetId=net)
        api.DeleteInternetService(InternetServiceId=gateway)
        api.DeleteNet(NetId=net)
        self.assert_refused(400, "5065", api.DeleteNet, NetId=net)

    def launch(self, subnet, group):
        disk = {"VolumeType": "io1", "VolumeSize": 50, "Iops": 1500}
        made = api.CreateVms(
            ImageId="ami-12345678",
            VmType="tinav6.c2r4p1",
            SubnetId=subnet,
            SecurityGroupIds=[group],
            KeypairName="team",
            UserData=b64encode(SECTION).decode(),
            BlockDeviceMappings=[{"DeviceName": "/dev/sda1", "Bsu": disk}],
            MinVmsCount=5,
            MaxVmsCount=5,
        )["Vms"]
        self.assertEqual({vm["State"] for vm in made}, {"pending"})
        query = {"Filters": {"Tags": ["role=node"]}, "ResultsPerPage": 2}
        pages = [api.ReadVms(**query)]
        while token := pages[-1].get("NextPageToken"):
            pages.append(api.ReadVms(**query, NextPageToken=token))
        self.assertEqual([len(page["Vms"]) for page in pages], [2, 2, 1])
        vms = [vm["VmId"] for page in pages for vm in page["Vms"]]
        self.assertCountEqual(vms, [vm["VmId"] for vm in made])
        api.UpdateVm(VmId=vms[0], IsSourceDestChecked=False)
        [nic] = api.ReadNics(Filters={"LinkNicVmIds": vms[:1]})["Nics"]
        self.assertFalse(nic["IsSourceDestChecked"])
        self.assertEqual(len(api.ReadTags(Filters={"Keys": ["role"]})["Tags"]), 5)
        [cores] = api.ReadQuotas(Filters={"QuotaNames": ["core_limit"]})["QuotaTypes"][0]["Quotas"]
        self.assertEqual(cores["UsedValue"], 10)
        return vms

    def bake(self, vm):
        api.StopVms(VmIds=[vm])
        image = api.CreateImage(VmId=vm, ImageName="baked")["Image"]
        [found] = api.ReadImages(Filters={"ImageNames": ["bak*"]})["Images"]
        self.assertEqual((image["State"], found["State"]), ("pending", "available"))
        snapshot = image["BlockDeviceMappings"][0]["Bsu"]["SnapshotId"]
        self.assert_refused(409, "9029", api.DeleteSnapshot, SnapshotId=snapshot)
        api.DeleteImage(ImageId=image["ImageId"])
        api.DeleteSnapshot(SnapshotId=snapshot)

    def balance(self, subnet, group, vms):
        name, tags = {"LoadBalancerName": "api"}, [{"Key": "cluster", "Value": "one"}]
        listener = {"LoadBalancerPort": 443, "LoadBalancerProtocol": "TCP", "BackendPort": 6443}
        api.CreateLoadBalancer(**name, Listeners=[listener], Subnets=[subnet], Tags=tags)
        api.UpdateLoadBalancer(**name, SecurityGroups=[group])
        check = {"Protocol": "HTTPS", "Port": 6443, "Path": "/readyz", "CheckInterval": 5}
        check |= {"Timeout": 3, "HealthyThreshold": 2, "UnhealthyThreshold": 2}
        api.UpdateLoadBalancer(**name, HealthCheck=check)
        api.CreateLoadBalancerListeners(**name, Listeners=[listener | {"LoadBalancerPort": 80}])
        api.DeleteLoadBalancerListeners(**name, LoadBalancerPorts=[443])
        api.LinkLoadBalancerBackendMachines(**name, BackendVmIds=vms[:3])
        api.DeregisterVmsInLoadBalancer(**name, BackendVmIds=vms[2:3])
        health = api.ReadVmsHealth(**name)["BackendVmHealth"]
        self.assertEqual([backend["State"] for backend in health], ["DOWN", "UP"])
        [balancer] = api.ReadLoadBalancers()["LoadBalancers"]
        self.assertEqual((balancer["HealthCheck"], balancer["Tags"]), (check, tags))
        self.assertEqual([each["LoadBalancerPort"] for each in balancer["Listeners"]], [80])
        api.DeleteLoadBalancer(**name)


unittest.main()
