//! Most resources cannot be tagged by the call that creates them. So the state knows of each from
//! before that call until it is tagged, and has its id as soon as the reply has come.

use std::collections::BTreeSet;
use std::time::Duration;

use kubewright_cloud::fields::Fields as _;
use kubewright_cloud::first_contact::nonce;
use kubewright_cloud::tags::Tags;
use kubewright_cloud::{Mark, Names, OWNER_KEY, refusal, wait};
use kubewright_engine::ChangeContext;
use kubewright_node::{Failure, FailureKind};
use kubewright_plan::{Creation, Draft, Memo, Record, Refusal, Verb};
use serde_json::Value;

use crate::api::{Class, request};
use crate::part::{Kind, Part, Resource};
use crate::resources::tags;
use crate::{Change, Listing, Outscale};

/// For `--adopt`: none of the candidates is the cluster's.
const NONE: &str = "none";
const LISTING_PATIENCE: Duration = Duration::from_mins(1);

impl Kind {
    fn takes_a_token(self) -> bool {
        matches!(self, Self::Vm | Self::Nat)
    }

    /// Only the state can tell that a new one of these is ours.
    pub(crate) fn is_nameless(self) -> bool {
        matches!(self, Self::Net | Self::Gateway | Self::Address | Self::Subnet | Self::RouteTable)
    }

    pub(crate) fn is_journalled(self) -> bool {
        self.takes_a_token() || self.is_nameless()
    }
}

/// What `--adopt` says.
#[derive(Default)]
pub(crate) struct Adoptions {
    pub(crate) ids: Vec<String>,
    /// The creations that were open when the command began. It says nothing of later ones.
    pub(crate) tokens: BTreeSet<String>,
}

/// What has become of the state's open creations.
#[derive(Default)]
pub(crate) struct Loose {
    /// With its id, and the tags that it has yet to get.
    found: Vec<(Part, String, Tags)>,
    /// Those that left nothing, or have been tagged.
    closed: Vec<Part>,
    pub(crate) doubts: Vec<Refusal>,
    /// One whose id we have is not listed, perhaps not yet.
    pub(crate) misses_one: bool,
}

/// Whether a resource looks as if it had been made and nothing more.
fn is_fresh(resource: &Resource, net: Option<&str>) -> bool {
    let fields = &resource.fields;
    let is_in_net = Some(resource.text("NetId")) == net;
    resource.tags.is_empty()
        && match resource.part.kind {
            Kind::Gateway => resource.text("NetId").is_empty(),
            Kind::Address => ["LinkPublicIpId", "VmId", "NatServiceId"]
                .iter()
                .all(|key| fields.text(key).is_empty()),
            Kind::Subnet => is_in_net,
            Kind::RouteTable => {
                is_in_net
                    && fields.list("LinkRouteTables").is_empty()
                    && fields.list("Routes").len() <= 1
            }
            _ => true,
        }
}

fn doubt(part: &Part, candidates: &[&Resource]) -> Refusal {
    let titles: Vec<_> = candidates.iter().map(|own| own.title()).collect();
    refusal(
        format!("the reply to creating the {part} was lost, and it may be {}", titles.join(" or ")),
        format!(
            "if one is the cluster's, run `apply` or `destroy` with `--adopt ID`, and otherwise with `--adopt {NONE}`; Outscale's API log shows who made it"
        ),
    )
}

impl Loose {
    /// Gives each resource that is known to be the cluster's the tags that it is still to get.
    pub(crate) fn tie(
        record: Option<&Record>,
        adoptions: &Adoptions,
        names: &Names,
        all: &mut [Resource],
    ) -> Self {
        let mut loose = Self::default();
        let open = record.iter().flat_map(|record| &record.creations);
        let mut open: Vec<_> =
            open.filter_map(|(key, own)| Some((Part::read(key)?, own))).collect();
        // Those with an id first, so that they are nobody's candidates.
        open.sort_by_key(|(_, own)| own.id.is_none());
        for (part, creation) in open {
            let id = match Self::identify(&part, creation, adoptions, names, all) {
                Ok(id) => id,
                Err(doubt) => {
                    loose.doubts.push(doubt);
                    continue;
                }
            };
            match all.iter_mut().find(|own| Some(&own.id) == id.as_ref()) {
                Some(made) if !made.has_gone() && !made.tags.contains_key(OWNER_KEY) => {
                    made.tags.extend(creation.tags.clone());
                    loose.found.push((part, made.id.clone(), creation.tags.clone()));
                }
                // Its call may still be under way, so the next one has the same token.
                None if id.is_none() && part.kind.takes_a_token() => {}
                made => {
                    loose.misses_one |= made.is_none() && id.is_some();
                    loose.closed.push(part);
                }
            }
        }
        loose
    }

    fn identify(
        part: &Part,
        creation: &Creation,
        adoptions: &Adoptions,
        names: &Names,
        all: &[Resource],
    ) -> Result<Option<String>, Refusal> {
        let of_kind = |kind| all.iter().filter(move |own| own.part.kind == kind);
        if creation.id.is_some() || part.kind.takes_a_token() {
            let by_token = of_kind(part.kind).find(|own| own.text("ClientToken") == creation.token);
            return Ok(creation.id.clone().or(by_token.map(|own| own.id.clone())));
        }
        let is_ours = |own: &&Resource| {
            Mark::read(own.tag(OWNER_KEY)).is_some_and(|mark| mark.id == names.id.as_str())
        };
        let net = of_kind(Kind::Net).find(is_ours).map(|own| own.id.as_str());
        let is_new = |own: &&Resource| !creation.strangers.contains(&own.id);
        let candidates: Vec<_> =
            of_kind(part.kind).filter(is_new).filter(|own| is_fresh(own, net)).collect();
        let words =
            if adoptions.tokens.contains(&creation.token) { &adoptions.ids[..] } else { &[] };
        match (
            of_kind(part.kind)
                .filter(is_new)
                .find(|own| own.tags.is_empty() && words.contains(&own.id)),
            &candidates[..],
        ) {
            (Some(adopted), _) => Ok(Some(adopted.id.clone())),
            // Nobody else makes these in a Net that is being built.
            (None, [only]) if matches!(part.kind, Kind::Subnet | Kind::RouteTable) => {
                Ok(Some(only.id.clone()))
            }
            (None, []) => Ok(None),
            _ if words.iter().any(|word| word == NONE) => Ok(None),
            _ => Err(doubt(part, &candidates)),
        }
    }

    /// A stage that closes the open creations.
    pub(crate) fn settle(&self, draft: &mut Draft<Change>) {
        for (part, id, tags) in &self.found {
            let change = Change::Claim { part: part.clone(), id: id.clone(), tags: tags.clone() };
            draft.change(
                change,
                part.summary(Verb::Update, format!("tag {id} as the cluster's")),
                [],
            );
        }
        for part in &self.closed {
            let summary =
                part.summary(Verb::Update, "note that an earlier run left nothing untagged");
            draft.remember(Memo::Creation(part.to_string(), None), summary, []);
        }
        draft.next_stage();
    }
}

impl Listing {
    /// A refusal for each id that `--adopt` names in vain.
    pub(crate) fn strays(&self, adoptions: &Adoptions) -> Vec<Refusal> {
        let is_stray = |id: &&String| *id != NONE && self.everything().all(|own| own.id != **id);
        let refuse = |id| {
            refusal(
                format!("{id} is not a resource that this cluster may have made"),
                "give `--adopt` an id that `plan` names as a candidate",
            )
        };
        adoptions.ids.iter().filter(is_stray).map(refuse).collect()
    }
}

impl Outscale {
    /// `contents` gives the call's body and the tags for a token. Gives the id.
    pub(crate) async fn create_and_tag(
        &self,
        part: &Part,
        contents: impl FnOnce(&str) -> Result<(Value, Tags), Failure>,
        context: ChangeContext<'_>,
    ) -> Result<String, Failure> {
        let (kind, key, seen) = (part.kind, part.to_string(), self.seen());
        let earlier = context.record.creations.get(&key).filter(|own| own.id.is_none());
        let token = earlier.map_or_else(nonce, |own| own.token.clone());
        let (mut body, tags) = contents(&token)?;
        let strangers = seen.others(kind).filter(|own| kind.is_nameless() && own.tags.is_empty());
        let strangers = strangers.map(|own| own.id.clone()).collect();
        if kind.takes_a_token() {
            body["ClientToken"] = token.as_str().into();
        }
        let mut creation = Creation { token, id: None, strangers, tags: tags.clone() };
        let remember = |creation| (context.remember)(Memo::Creation(key.clone(), creation));
        remember(Some(creation.clone())).await?;
        let action = if kind == Kind::Vm {
            "CreateVms".to_owned()
        } else {
            format!("Create{}", kind.noun())
        };
        let answer = match self.insist(&request(action, body), context).await {
            Ok(answer) => answer,
            // With a token the call was repeated, and an earlier try may have had its effect.
            Err(failure) if failure.kind == FailureKind::OutcomeUnknown || kind.takes_a_token() => {
                return Err(failure);
            }
            Err(failure) => return remember(None).await.and(Err(failure)),
        };
        let made = if kind == Kind::Vm { &answer["Vms"][0] } else { &answer[kind.noun()] };
        let id = made.text(&kind.key()).to_owned();
        creation.id = Some(id.clone());
        remember(Some(creation)).await?;
        self.claim(part, &id, &tags, context).await.map_err(kubewright_cloud::unfinished)?;
        Ok(id)
    }

    pub(crate) async fn claim(
        &self,
        part: &Part,
        id: &str,
        tags: &Tags,
        context: ChangeContext<'_>,
    ) -> Result<(), Failure> {
        let tagging = tags::setting(part.kind, id, tags);
        let attempt = async || match self.api.call(&tagging).await {
            Err(fault) if fault.class == Class::Missing => Ok(Some(format!("{id} to be listed"))),
            outcome => Ok(outcome.map(|_| None)?),
        };
        wait(context, LISTING_PATIENCE, attempt).await?;
        (context.remember)(Memo::Creation(part.to_string(), None)).await
    }
}
