//! Buckets, their settings, and the versions of their objects. Contents are not kept.

use std::collections::BTreeMap;
use std::ops::Bound;

use kubewright_node::Digest;
use serde_json::{Value, json};

use super::Amazon;
use super::table::{Kind, Tags, Thing};
use super::wire::{Fault, Form, decoded, refuse, xml};
use crate::sites::wiring::response;
use crate::sites::{Request, Response};

pub(super) const BUCKET: Kind = Kind { prefix: "bucket/", missing: "NoSuchBucket" };
const PAGE: usize = 1000;
const LONGEST_KEY: usize = 1024;
const UNVERSIONED: &str = "null";

/// Each with the code for a bucket that lacks it.
const SETTINGS: [(&str, &str); 5] = [
    ("encryption", "ServerSideEncryptionConfigurationNotFoundError"),
    ("lifecycle", "NoSuchLifecycleConfiguration"),
    ("publicAccessBlock", "NoSuchPublicAccessBlockConfiguration"),
    ("tagging", "NoSuchTagSet"),
    ("versioning", ""),
];

#[derive(Debug, Clone)]
pub(super) struct Version {
    id: String,
    /// Absent for a marker of deletion.
    etag: Option<String>,
    time: String,
}

/// By key, the oldest first.
pub(super) type Objects = BTreeMap<String, Vec<Version>>;

/// Such as `GET versions` or `PUT object`.
pub(super) fn name_of(request: &Request) -> String {
    let query = Form::parse(request.uri().query().unwrap_or_default());
    let mut subjects =
        SETTINGS.map(|(name, _)| name).into_iter().chain(["list-type", "versions", "delete"]);
    let usual = if request.uri().path() == "/" { "bucket" } else { "object" };
    format!(
        "{} {}",
        request.method(),
        subjects.find(|own| query.get(own).is_some()).unwrap_or(usual)
    )
}

fn within<'a>(text: &'a str, name: &str) -> &'a str {
    let rest = text.split_once(&format!("<{name}>")).map(|(_, rest)| rest).unwrap_or_default();
    rest.split('<').next().unwrap_or_default()
}

fn after<'a>(
    objects: &'a Objects,
    key: Option<&str>,
) -> impl Iterator<Item = (&'a String, &'a Vec<Version>)> + use<'a> {
    objects.range::<str, _>((key.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded))
}

fn list_objects(objects: &Objects, query: &Form) -> String {
    let latest = after(objects, query.get("continuation-token")).filter_map(|(key, versions)| {
        let Version { etag, time, .. } = versions.last()?;
        Some(json!({"Key": key, "ETag": etag.as_ref()?, "LastModified": time}))
    });
    let page: Vec<_> = latest.take(PAGE).collect();
    let next = page.get(PAGE - 1).map(|last| &last["Key"]);
    let mut body = json!({"IsTruncated": next.is_some(), "NextContinuationToken": next});
    body["Contents"] = Value::Array(page);
    xml("ListBucketResult", &body, "")
}

/// A page ends with all the versions of a key.
fn list_versions(objects: &Objects, query: &Form) -> String {
    let (mut versions, mut markers, mut next) = (Vec::new(), Vec::new(), None);
    for (key, all) in after(objects, query.get("key-marker")) {
        for Version { id, etag, .. } in all {
            let list = if etag.is_some() { &mut versions } else { &mut markers };
            list.push(json!({"Key": key, "VersionId": id}));
        }
        if versions.len() + markers.len() >= PAGE {
            next = Some(key);
            break;
        }
    }
    let body = json!({"IsTruncated": next.is_some(), "NextKeyMarker": next, "Version": versions, "DeleteMarker": markers});
    xml("ListVersionsResult", &body, "")
}

impl Amazon {
    pub(super) fn s3(&mut self, request: &Request) -> Result<Response, Fault> {
        let (uri, call) = (request.uri(), name_of(request));
        let name = uri.host().and_then(|host| host.split('.').next()).unwrap_or_default();
        let (key, object) = (BUCKET.key(name), decoded(&uri.path()[1..]));
        let (query, body) = (Form::parse(uri.query().unwrap_or_default()), request.body());
        if call == "PUT bucket" {
            if self.table.peek(&key).is_some() {
                return refuse("BucketAlreadyOwnedByYou", "You already own it");
            }
            self.table.add(&key, Thing::new(json!({}), Tags::new()), &[]);
            return Ok(response(200, String::new()));
        }
        let settings = &mut self.table.find(&BUCKET, &key)?.body;
        let objects = self.objects.entry(key.clone()).or_default();
        let (method, subject) = call.split_once(' ').expect("it has two words");
        let setting = SETTINGS.iter().find(|(own, _)| *own == subject);
        let mut text = String::new();
        match (method, subject, setting) {
            ("PUT", _, Some(_)) => settings[subject] = json!(String::from_utf8_lossy(body)),
            ("GET", _, Some((_, lack))) => match settings[subject].as_str() {
                Some(own) => text.push_str(own),
                None if lack.is_empty() => text.push_str("<VersioningConfiguration/>"),
                None => return refuse(lack, "It does not exist"),
            },
            ("GET", "list-type", _) => text = list_objects(objects, &query),
            ("GET", "versions", _) => text = list_versions(objects, &query),
            ("PUT", "object", _) => {
                let etag = self.put_object(name, &object, true)?.unwrap_or_default();
                let mut reply = response(200, text);
                reply.headers_mut().insert("etag", etag.parse().expect("it is plain text"));
                return Ok(reply);
            }
            ("DELETE", "object", _) => drop(self.put_object(name, &object, false)?),
            ("POST", "delete", _) => {
                for doomed in String::from_utf8_lossy(body).split("<Object>").skip(1) {
                    let key = within(doomed, "Key");
                    let mut versions = objects.remove(key).unwrap_or_default();
                    versions.retain(|own| own.id != within(doomed, "VersionId"));
                    objects.extend((!versions.is_empty()).then(|| (key.to_owned(), versions)));
                }
                text.push_str("<DeleteResult/>");
            }
            ("DELETE", "bucket", _) if objects.is_empty() => self.table.remove(&key),
            ("DELETE", "bucket", _) => return refuse("BucketNotEmpty", "It is not empty"),
            _ => panic!("S3 has no {call}"),
        }
        Ok(response(200, text))
    }

    /// Makes the object exist or not. Gives its `ETag`.
    pub(super) fn put_object(
        &mut self,
        bucket: &str,
        key: &str,
        exists: bool,
    ) -> Result<Option<String>, Fault> {
        let bucket = BUCKET.key(bucket);
        let has_versions =
            self.table.find(&BUCKET, &bucket)?.text("versioning").contains("Enabled");
        if key.len() > LONGEST_KEY {
            return refuse("KeyTooLongError", "Your key is too long");
        }
        let id = if has_versions { self.table.new_id("v") } else { UNVERSIONED.to_owned() };
        // Under KMS it is no checksum, so the same contents get another.
        let serial = self.table.next_number().to_be_bytes();
        let etag = exists.then(|| format!("\"{}\"", &Digest::of_bytes(&serial).as_str()[..32]));
        let version = Version { id, etag: etag.clone(), time: self.time() };
        let objects = self.objects.entry(bucket).or_default();
        let mut versions = objects.remove(key).unwrap_or_default();
        versions.retain(|own| own.id != version.id);
        versions.extend((has_versions || exists).then_some(version));
        objects.extend((!versions.is_empty()).then(|| (key.to_owned(), versions)));
        Ok(etag)
    }
}
