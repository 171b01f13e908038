//! Requests as forms, and replies as XML.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use percent_encoding::percent_decode_str;
use serde_json::{Value, json};

use super::table::Tags;
use crate::sites::wiring::response;
use crate::sites::{Request, Response};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Service {
    Ec2,
    Groups,
    Balancers,
    Classic,
    Iam,
    Sts,
    S3,
}

/// A form as a tree: `Filter.1.Name` is three levels.
#[derive(Debug, Default)]
pub(super) struct Form {
    value: String,
    below: BTreeMap<String, Form>,
}

static EMPTY: Form = Form { value: String::new(), below: BTreeMap::new() };

pub(super) fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Form {
    pub(super) fn parse(text: &str) -> Self {
        let mut root = Self::default();
        for pair in text.split('&').filter(|pair| !pair.is_empty()) {
            let (path, value) = pair.split_once('=').unwrap_or((pair, ""));
            let steps = path.split('.').filter(|step| *step != "member");
            let leaf =
                steps.fold(&mut root, |form, step| form.below.entry(step.into()).or_default());
            leaf.value = decoded(value);
        }
        root
    }

    fn find(&self, path: &str) -> Option<&Self> {
        path.split('.').try_fold(self, |form, step| form.below.get(step))
    }

    pub(super) fn at(&self, path: &str) -> &Self {
        self.find(path).unwrap_or(&EMPTY)
    }

    pub(super) fn get(&self, path: &str) -> Option<&str> {
        self.find(path).map(|form| form.value.as_str())
    }

    pub(super) fn text(&self, path: &str) -> &str {
        self.get(path).unwrap_or_else(|| panic!("the request lacks {path}: {self:?}"))
    }

    pub(super) fn number(&self, path: &str) -> Option<usize> {
        self.get(path).map(|text| text.parse().expect("it is a number"))
    }

    pub(super) fn list(&self, path: &str) -> Vec<&Self> {
        let all = &self.at(path).below;
        (1..=all.len()).map(|number| &all[&number.to_string()]).collect()
    }

    pub(super) fn texts(&self, path: &str) -> Vec<&str> {
        self.list(path).into_iter().map(|form| form.value.as_str()).collect()
    }

    /// Of tags or attributes.
    pub(super) fn pairs(&self, path: &str) -> Tags {
        let pair = |own: &Self| {
            (own.text("Key").to_owned(), own.get("Value").unwrap_or_default().to_owned())
        };
        self.list(path).into_iter().map(pair).collect()
    }
}

#[derive(Debug)]
pub(super) struct Fault {
    pub(super) status: u16,
    pub(super) code: &'static str,
    pub(super) message: String,
}

pub(super) type Reply = Result<Value, Fault>;

pub(super) fn fault(code: &'static str, message: impl Into<String>) -> Fault {
    Fault {
        status: if code.starts_with("NoSuch") { 404 } else { 400 },
        code,
        message: message.into(),
    }
}

pub(super) fn refuse<T>(code: &'static str, message: impl Into<String>) -> Result<T, Fault> {
    Err(fault(code, message))
}

fn form_of(request: &Request) -> &str {
    str::from_utf8(request.body()).expect("a form is text")
}

/// Reads one field, which is cheaper than the whole form.
fn field<'a>(request: &'a Request, name: &str) -> &'a str {
    let value = |pair: &'a str| pair.strip_prefix(name)?.strip_prefix('=');
    form_of(request).split('&').find_map(value).expect("every form has it")
}

pub(super) fn action_of(request: &Request) -> &str {
    field(request, "Action")
}

pub(super) fn parse(request: &Request) -> Form {
    Form::parse(form_of(request))
}

impl Service {
    pub(super) fn of(request: &Request) -> Self {
        let host = request.uri().host().expect("the SDK names a host");
        match host.split('.').next() {
            _ if host.contains(".s3.") => Self::S3,
            Some("ec2") => Self::Ec2,
            Some("autoscaling") => Self::Groups,
            Some("elasticloadbalancing") if field(request, "Version") == "2012-06-01" => {
                Self::Classic
            }
            Some("elasticloadbalancing") => Self::Balancers,
            Some("iam") => Self::Iam,
            Some("sts") => Self::Sts,
            _ => panic!("there is no service at {host}"),
        }
    }

    pub(super) fn success(self, action: &str, body: Value) -> Response {
        let root = format!("{action}Response");
        let text = if self == Self::Ec2 {
            xml(&root, &body, "item")
        } else {
            xml(&root, &Value::from_iter([(format!("{action}Result"), body)]), "member")
        };
        response(200, text)
    }

    pub(super) fn failure(self, fault: &Fault) -> Response {
        let error = json!({"Code": fault.code, "Message": fault.message});
        let (root, body) = match self {
            Self::Ec2 => ("Response", json!({"Errors": {"Error": error}})),
            Self::S3 => ("Error", error),
            _ => ("ErrorResponse", json!({"Error": error})),
        };
        response(fault.status, xml(root, &body, ""))
    }
}

/// Each element of a list is named `item`. If that is empty, the list's own name is repeated.
pub(super) fn xml(root: &str, body: &Value, item: &str) -> String {
    let mut text = String::new();
    element(&mut text, root, body, item);
    text
}

fn element(text: &mut String, name: &str, value: &Value, item: &str) {
    match value {
        Value::Null => return,
        Value::Array(all) if item.is_empty() => {
            for each in all {
                element(text, name, each, item);
            }
            return;
        }
        _ => text.extend(["<", name, ">"]),
    }
    match value {
        Value::Array(all) => {
            for each in all {
                element(text, item, each, item);
            }
        }
        Value::Object(fields) => {
            for (key, each) in fields {
                // `set>each` is a list whose elements have a name of their own.
                let (key, item) = key.split_once('>').unwrap_or((key, item));
                element(text, key, each, item);
            }
        }
        Value::String(own) if own.contains(['&', '<']) => {
            text.push_str(&own.replace('&', "&amp;").replace('<', "&lt;"));
        }
        Value::String(own) => text.push_str(own),
        other => write!(text, "{other}").expect("a string takes all"),
    }
    text.extend(["</", name, ">"]);
}
