//! Ties each kind of checked text to its place in the schema.
//!
//! A format's title is what the reference page calls it, and also how a schema names its check.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::kubernetes::{check_argument_name, check_key, check_value};
use super::network::{
    check_certificate_name, check_endpoint, check_host, check_http_url, check_url, parse_ipv4,
    parse_range,
};
use super::{
    AbsolutePath, ClusterName, Duration, FileMode, FilePath, HostName, Invalid, MaxUnavailable,
    PoolName, PortRange, Size, Source, Taint, Version,
};

/// `types` are checked by parsing them. `markers` stand in the schema for fields of a plain type.
macro_rules! formats {
    (
        types { $($name:ident: $title:literal, $example:literal;)+ }
        markers { $($marker:ident: $marker_title:literal, $marker_example:literal, $check:expr;)+ }
    ) => {
        $(formats!($name, $title, $example);)+
        $(
            pub(crate) enum $marker {}
            formats!($marker, $marker_title, $marker_example);
        )+

        /// Checks text against the format of that title.
        pub(crate) fn check(title: &str, text: &str) -> Result<(), Invalid> {
            match title {
                $($title => text.parse::<$name>().map(drop),)+
                $($marker_title => $check(text).map(drop),)+
                _ => unreachable!("only formats give a title to text"),
            }
        }
    };
    ($name:ident, $title:literal, $example:literal) => {
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "string", "title": $title, "examples": [$example]})
            }
        }
    };
}

formats! {
    types {
        AbsolutePath: "absolute path", "/etc/oidc";
        ClusterName: "cluster name", "prod";
        Duration: "duration", "5m";
        FileMode: "file mode", "0644";
        FilePath: "absolute file path", "/etc/oidc/config.yaml";
        HostName: "node name", "node-a";
        MaxUnavailable: "count or percentage", "10%";
        PoolName: "pool name", "workers";
        PortRange: "port or port range", "7000-7010";
        Size: "size", "50Gi";
        Source: "source", "198.51.100.0/24";
        Taint: "taint", "dedicated=storage:NoSchedule";
        Version: "version", "1.34.3";
    }
    markers {
        ArgumentName: "argument name", "event-ttl", check_argument_name;
        CertificateName: "certificate name", "k8s.example.com", check_certificate_name;
        Endpoint: "host and port", "lb.example.com:6443", check_endpoint;
        HostAddress: "host name or address", "192.0.2.10", check_host;
        HttpUrl: "URL", "https://example.com", check_http_url;
        Ipv4: "IPv4 address", "10.0.0.10", parse_ipv4;
        KeyFile: "key file", "~/.ssh/id_ed25519", check_key_file;
        LabelKey: "label key", "example.com/disk", |text| check_key("label", text);
        LabelValue: "label value", "nvme", |text| check_value("label", text);
        LocalPath: "path", "files/example.yaml", check_local_path;
        Range: "range", "10.0.0.0/16", parse_range;
        Recipient: "age recipient", "age1...", check_recipient;
        StoreUrl: "store URL", "s3://bucket/prefix", |text| check_url(text, &["s3://", "file://"]);
        VariableName: "variable name", "NAME", check_variable_name;
    }
}

/// The schema of a map whose keys have a format too.
pub(crate) fn map_of<K: JsonSchema, V: JsonSchema>(generator: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "propertyNames": generator.subschema_for::<K>(),
        "additionalProperties": generator.subschema_for::<V>(),
    })
}

// The checks below never repeat the text: what fails them is often a secret pasted by mistake.

fn check_local_path(text: &str) -> Result<(), Invalid> {
    (!text.is_empty() && !text.contains(char::is_control)).then_some(()).ok_or_else(|| {
        Invalid::new(
            "this is not the path of a file",
            "put the contents in a file, and give its path relative to the cluster file",
        )
    })
}

fn check_key_file(text: &str) -> Result<(), Invalid> {
    if text.contains("PRIVATE KEY") {
        return Err(Invalid::new(
            "a private key must not be written in the cluster file",
            "give the path of the key's file, such as `~/.ssh/id_ed25519`",
        ));
    }
    check_local_path(text)
}

fn check_recipient(text: &str) -> Result<(), Invalid> {
    text.starts_with("age1").then_some(()).ok_or_else(|| {
        Invalid::new(
            "this is not the public half of an age key",
            "`kubewright key show` prints a user's public key, which starts with `age1`",
        )
    })
}

fn check_variable_name(text: &str) -> Result<(), Invalid> {
    let valid = text.starts_with(|c: char| !c.is_ascii_digit())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
    valid.then_some(()).ok_or_else(|| {
        Invalid::new(
            "this is not the name of a variable",
            "use letters, digits and `_`, and no `$`",
        )
    })
}
