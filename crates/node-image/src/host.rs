use bollard::models::{HostConfig, HostConfigCgroupnsModeEnum};

/// What a node's container needs from Docker, on either version of cgroups.
///
/// The caller adds a volume at `/var`. The container is not `privileged`: that would make the
/// host's kernel settings writable, and fails where Docker itself lacks a capability.
pub fn host_config() -> HostConfig {
    let list = |items: &[&str]| Some(items.iter().copied().map(str::to_owned).collect());
    let tmpfs = [("/run", "exec,mode=755"), ("/tmp", "exec,mode=1777")];
    HostConfig {
        cap_add: list(&["ALL"]),
        cap_drop: list(&["SYS_RESOURCE", "SYS_MODULE", "SYS_TIME", "SYS_BOOT"]),
        security_opt: list(&["seccomp=unconfined", "apparmor=unconfined"]),
        cgroupns_mode: Some(HostConfigCgroupnsModeEnum::PRIVATE),
        // Privileged pods, such as kube-proxy, ask for every device.
        device_cgroup_rules: list(&["a *:* rwm"]),
        tmpfs: Some(tmpfs.map(|(path, options)| (path.to_owned(), options.to_owned())).into()),
        ..HostConfig::default()
    }
}
