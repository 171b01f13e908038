"""The filters of each listing, as paths into what it lists."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from cloudlab import Json
from cloudlab.outscale.errors import NotInTheLab


def table(plain: str, **paths: str) -> dict[str, str]:
    """The filter of each field in `plain` is named by its plural."""
    return {f"{field}s": field for field in plain.split()} | paths


def tagged(plain: str, **paths: str) -> dict[str, str]:
    return table(plain, **paths, TagKeys="Tags.Key", TagValues="Tags.Value", Tags="Tags")


OF_GROUPS = {f"SecurityGroup{end}s": f"SecurityGroups.SecurityGroup{end}" for end in ("Id", "Name")}
OF_RULES = {
    f"{flow}Rule{name}": f"{flow}Rules.{path}"
    for flow in ("Inbound", "Outbound")
    for name, path in table(
        "FromPortRange ToPortRange",
        IpRanges="IpRanges",
        Protocols="IpProtocol",
        SecurityGroupIds="SecurityGroupsMembers.SecurityGroupId",
    ).items()
}
OF_ROUTES = {
    f"Route{field}s": f"Routes.{field}"
    for field in ("DestinationIpRange", "GatewayId", "NatServiceId", "State", "VmId")
}

FILTERS = {
    "Subregions": table("RegionName State SubregionName"),
    "VmTypes": table("VmTypeName VcoreCount MemorySize"),
    "Quotas": table(
        "ShortDescription", Collections="QuotaCollection", QuotaNames="Name", QuotaTypes="scope"
    ),
    "Tags": table("Key Value ResourceId ResourceType"),
    "Nets": tagged("NetId IpRange State"),
    "Subnets": tagged("SubnetId NetId IpRange State SubregionName"),
    "InternetServices": tagged("InternetServiceId", LinkNetIds="NetId", LinkStates="State"),
    "NatServices": tagged("NatServiceId NetId SubnetId State ClientToken"),
    "RouteTables": tagged(
        "RouteTableId NetId",
        LinkRouteTableLinkRouteTableIds="LinkRouteTables.LinkRouteTableId",
        LinkRouteTableMain="LinkRouteTables.Main",
        LinkSubnetIds="LinkRouteTables.SubnetId",
        **OF_ROUTES,
    ),
    "PublicIps": tagged("PublicIpId PublicIp LinkPublicIpId NicId PrivateIp VmId"),
    "SecurityGroups": tagged("SecurityGroupId SecurityGroupName NetId Description", **OF_RULES),
    "Keypairs": tagged("KeypairId KeypairName KeypairType KeypairFingerprint"),
    "Vms": tagged(
        "VmId VmType ImageId NetId SubnetId ClientToken KeypairName PrivateIp PublicIp",
        VmStateNames="State",
        SubregionNames="Placement.SubregionName",
        IsSourceDestChecked="IsSourceDestChecked",
        BlockDeviceMappingVolumeIds="BlockDeviceMappings.Bsu.VolumeId",
        NicNicIds="Nics.NicId",
        **OF_GROUPS,
    ),
    "VmStates": table("VmId VmState SubregionName"),
    "Nics": tagged(
        "NicId NetId SubnetId State SubregionName Description",
        LinkNicVmIds="LinkNic.VmId",
        PrivateIpsPrivateIps="PrivateIps.PrivateIp",
        **OF_GROUPS,
    ),
    "Volumes": tagged(
        "VolumeId VolumeType SnapshotId SubregionName ClientToken",
        VolumeSizes="Size",
        VolumeStates="State",
        LinkVolumeVmIds="LinkedVolumes.VmId",
        LinkVolumeDeviceNames="LinkedVolumes.DeviceName",
    ),
    "Images": tagged(
        "ImageId ImageName AccountId Architecture Description State",
        AccountAliases="AccountAlias",
        BlockDeviceMappingSnapshotIds="BlockDeviceMappings.Bsu.SnapshotId",
        PermissionsToLaunchGlobalPermission="PermissionsToLaunch.GlobalPermission",
    ),
    "Snapshots": tagged(
        "SnapshotId VolumeId VolumeSize AccountId ClientToken Description State",
        AccountAliases="AccountAlias",
    ),
    "LoadBalancers": table("LoadBalancerName State"),
}


def values_at(value: Any, path: str) -> Iterator[Any]:
    if isinstance(value, list):
        for each in value:
            yield from values_at(each, path)
    elif value is not None and path:
        key, _, rest = path.partition(".")
        yield from values_at(value.get(key), rest)
    elif value is not None:
        yield value


def matches(item: Json, path: str, wanted: Any) -> bool:
    wanted, found = wanted if isinstance(wanted, list) else [wanted], list(values_at(item, path))
    if path == "Tags":
        found = [f"{tag['Key']}={tag['Value']}" for tag in found]
    if path == "ImageName":
        return any(fnmatchcase(item[path], pattern) for pattern in wanted)
    return any(value in wanted for value in found)


def select(listing: str, items: list[Json], filters: Json) -> list[Json]:
    for name, wanted in filters.items():
        if name not in FILTERS[listing]:
            raise NotInTheLab(f"the filter {name} of {listing}")
        # Of the two readings of an empty list, this one harms a client that sends it.
        if wanted != []:
            items = [item for item in items if matches(item, FILTERS[listing][name], wanted)]
    return items
