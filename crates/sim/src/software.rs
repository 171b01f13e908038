//! A download site with one file.

use std::collections::BTreeMap;

use futures::future::LocalBoxFuture;
use kubewright_engine::{Parcel, Software};
use kubewright_node::addons::helm_path;
use kubewright_node::{Cpu, Digest, Failure, Form, Part};

/// Holds the file's contents.
pub(crate) struct Downloads(pub(crate) &'static str);

impl Software for Downloads {
    fn parcels<'a>(
        &'a self,
        _: Cpu,
        pins: &'a BTreeMap<String, Digest>,
        _: &'a dyn Fn(&str),
    ) -> LocalBoxFuture<'a, Result<Vec<Parcel>, Failure>> {
        let name = "site.example/kubelet".to_owned();
        let published = || Digest::of_bytes(self.0.as_bytes());
        let part = Part {
            sha256: pins.get(&name).cloned().unwrap_or_else(published),
            url: Some(format!("https://{name}")),
            form: Form::Program { path: "/usr/local/bin/kubelet".to_owned() },
            name,
        };
        Box::pin(async { Ok(vec![Parcel { part, bytes: None }]) })
    }

    fn helm<'a>(
        &'a self,
        cpu: Cpu,
        _: &'a BTreeMap<String, Digest>,
    ) -> LocalBoxFuture<'a, Result<Parcel, Failure>> {
        let (name, form) = ("helm".to_owned(), Form::Program { path: helm_path(cpu) });
        let part = Part { sha256: Digest::of(&name), url: None, form, name };
        Box::pin(async { Ok(Parcel { part, bytes: None }) })
    }
}
