"""The services' configuration: one worker each, and no work that nobody has asked for."""

from pathlib import Path

from cloudlab.openstack.services.api import PASSWORD, REGION, url_of

STATE = Path("/state")
FOLDER = Path("/run/etc")
COMMON = "/opt/common/usr/share"
PLUGINS = "cloudlab.openstack.services.plugins"
HYPERVISORS = {"compute1": "az1", "compute2": "az1", "compute3": "az2"}
# In seconds. The seed's records of live services are as old as the seed.
FOR_EVER = 10**9
CHATTY = ["amqp", "oslo.messaging", "oslo_messaging", "sqlalchemy", "stevedore", "taskflow"]

Sections = dict[str, dict[str, object]]

SERVICE_USER: dict[str, object] = {
    "auth_type": "password",
    "auth_url": f"{url_of('identity')}/v3",
    "username": "service",
    "password": PASSWORD,
    "project_name": "service",
    "user_domain_id": "default",
    "project_domain_id": "default",
    "region_name": REGION,
}
QUIET: dict[str, object] = {"service_down_time": FOR_EVER, "report_interval": 86400}


def database(name: str) -> str:
    return f"mysql+pymysql://lab:{PASSWORD}@127.0.0.1/{name}"


def shared(name: str) -> Sections:
    return {
        "DEFAULT": {
            "transport_url": "rabbit://guest:guest@127.0.0.1:5672/",
            "state_path": STATE / name,
            "use_stderr": True,
            "log_options": False,
            "default_log_levels": ",".join(f"{name}=ERROR" for name in CHATTY),
            "my_ip": "127.0.0.1",
            "rpc_response_timeout": 180,
        },
        "database": {"connection": database(name)},
        "oslo_concurrency": {"lock_path": STATE / name},
        "oslo_messaging_rabbit": {"heartbeat_timeout_threshold": 0},
        "oslo_messaging_notifications": {"driver": "noop"},
        "keystone_authtoken": SERVICE_USER
        | {
            "www_authenticate_uri": SERVICE_USER["auth_url"],
            "service_token_roles_required": True,
            "token_cache_time": 3600,
        },
    }


KEYSTONE: Sections = {
    "identity": {"password_hash_rounds": 4},
    "token": {"expiration": 7 * 86400},
    "cache": {"enabled": True, "backend": "oslo_cache.dict", "expiration_time": 86400},
    "fernet_tokens": {"key_repository": STATE / "keystone/fernet"},
    "fernet_receipts": {"key_repository": STATE / "keystone/fernet"},
    "credential": {"key_repository": STATE / "keystone/credential"},
}

GLANCE: Sections = {
    "DEFAULT": {"bind_host": "127.0.0.1", "workers": 0, "enabled_backends": "file:file"},
    "glance_store": {"default_backend": "file"},
    "file": {"filesystem_store_datadir": STATE / "glance/images"},
    "paste_deploy": {
        "flavor": "keystone",
        "config_file": f"{COMMON}/glance-common/glance-api-paste.ini",
    },
}

PLACEMENT: Sections = {"placement_database": {"connection": database("placement")}}

NOVA_COMPUTE: Sections = {
    "DEFAULT": QUIET
    | {
        "compute_driver": "fake.FakeDriver",
        "periodic_enable": False,
        "vif_plugging_timeout": 0,
        "vif_plugging_is_fatal": False,
        "block_device_allocate_retries_interval": 1,
        "block_device_allocate_retries": 180,
        # What tests leave behind must not fill the hypervisors.
        "initial_ram_allocation_ratio": 100,
    },
    "vnc": {"enabled": False},
    # At the usual weight, room that other tests take would outweigh a server group.
    "filter_scheduler": {
        "track_instance_changes": False,
        "soft_anti_affinity_weight_multiplier": 10,
    },
    "notifications": {"notification_format": "unversioned"},
    "cinder": {"catalog_info": "volumev3::publicURL"},
    "placement": SERVICE_USER,
    "neutron": SERVICE_USER,
    "service_user": SERVICE_USER | {"send_service_user_token": True},
}

NOVA: Sections = {
    "DEFAULT": {
        "enabled_apis": "osapi_compute",
        "osapi_compute_listen": "127.0.0.1",
        "osapi_compute_workers": 1,
    },
    "api_database": {"connection": database("nova_api")},
    "wsgi": {"api_paste_config": f"{COMMON}/nova-common/api-paste.ini"},
    "conductor": {"workers": 1},
    "scheduler": {"workers": 1},
    "quota": {"instances": 100, "cores": 400, "ram": 1024000},
}

NEUTRON: Sections = {
    "DEFAULT": {
        "bind_host": "127.0.0.1",
        "core_plugin": "ml2",
        "service_plugins": "router",
        "api_paste_config": f"{COMMON}/neutron-common/api-paste.ini",
        "api_workers": 1,
        "rpc_workers": 0,
        "rpc_state_report_workers": 0,
        "dhcp_agent_notification": False,
        "router_auto_schedule": False,
        "notify_nova_on_port_status_changes": False,
    },
    "ml2": {
        "type_drivers": "flat,vxlan",
        "tenant_network_types": "vxlan",
        "mechanism_drivers": "lab",
        "extension_drivers": "port_security",
    },
    "ml2_type_vxlan": {"vni_ranges": "1:2000"},
    "quotas": {"quota_security_group_rule": 300},
    "nova": SERVICE_USER,
}

OCTAVIA: Sections = {
    "api_settings": {"default_provider_driver": "amphora"},
    "oslo_messaging": {"topic": "octavia_prov"},
    "controller_worker": {
        "workers": 1,
        "amphora_driver": "amphora_noop_driver",
        "compute_driver": "compute_noop_driver",
        "image_driver": "image_noop_driver",
        "network_driver": "lab",
        "client_ca": STATE / "octavia/ca.pem",
    },
    "certificates": {
        "cert_manager": "local_cert_manager",
        "ca_certificate": STATE / "octavia/ca.pem",
        "ca_private_key": STATE / "octavia/ca.key",
    },
    "service_auth": SERVICE_USER,
}
# It checks subnets and makes the port of a balancer's address, both in Neutron.
OCTAVIA_API: Sections = {"controller_worker": {"network_driver": "allowed_address_pairs_driver"}}

CINDER: Sections = {
    "DEFAULT": QUIET
    | {
        "osapi_volume_listen": "127.0.0.1",
        "osapi_volume_workers": 1,
        "api_paste_config": f"{COMMON}/cinder-common/api-paste.ini",
        "resource_query_filters_file": "/opt/common/etc/cinder/resource_filters.json",
        "enabled_backends": "fake",
        "image_conversion_dir": STATE / "cinder",
        "allow_availability_zone_fallback": True,
        # The scheduler can miss the backend's first report, and would fail volumes for a minute.
        "backend_stats_polling_interval": 10,
        "periodic_interval": 10,
        "periodic_fuzzy_delay": 0,
        "quota_volumes": 100,
        "quota_gigabytes": 10000,
    },
    "fake": {"volume_driver": f"{PLUGINS}.volumes.Driver", "target_helper": "fake"},
    "nova": SERVICE_USER,
}


def path_of(name: str) -> Path:
    return FOLDER / f"{name}.conf"


def write(name: str, *layers: Sections) -> None:
    merged: Sections = {}
    for layer in layers:
        for section, options in layer.items():
            merged[section] = merged.get(section, {}) | options
    with path_of(name).open("w") as file:
        for section, options in merged.items():
            print(f"[{section}]", file=file)
            file.writelines(f"{option} = {value}\n" for option, value in options.items())


def write_all() -> None:
    FOLDER.mkdir()
    write("keystone", shared("keystone"), KEYSTONE)
    write("glance", shared("glance"), GLANCE)
    write("placement", shared("placement"), PLACEMENT)
    write("nova", shared("nova"), NOVA_COMPUTE, NOVA)
    for host in HYPERVISORS:
        write(host, shared("nova"), NOVA_COMPUTE, {"DEFAULT": {"host": host}})
    write("neutron", shared("neutron"), NEUTRON)
    write("octavia", shared("octavia"), OCTAVIA)
    write("octavia-api", shared("octavia"), OCTAVIA, OCTAVIA_API)
    write("cinder", shared("cinder"), CINDER)
