//! The cluster's bucket: its depot, and unless the file names another place, its backups.

use aws_sdk_s3::types::{
    AbortIncompleteMultipartUpload, BucketLifecycleConfiguration, BucketVersioningStatus,
    CreateBucketConfiguration, ExpirationStatus, LifecycleExpiration, LifecycleRule,
    LifecycleRuleFilter, NoncurrentVersionExpiration, PublicAccessBlockConfiguration,
    ServerSideEncryption, ServerSideEncryptionByDefault, ServerSideEncryptionConfiguration,
    ServerSideEncryptionRule, Tag, Tagging, VersioningConfiguration,
};
use kubewright_cloud::Purpose;
use kubewright_node::Failure;

use crate::Aws;
use crate::api::{Fault, Tolerant as _, read, send};
use crate::depot::{self, Stock};
use crate::listing::Census;
use crate::part::{Kind, Part, Resource};
use crate::proposal::Proposal;
use crate::tags::{Retagging, Tags, tags_of};

const OLD_VERSION_DAYS: i32 = 30;
const RULE: &str = "kubewright";
const COMPLETE: &str = "the required fields are set";

pub(crate) fn part() -> Part {
    Kind::Bucket.named("main")
}

#[derive(Default)]
pub(crate) struct Found {
    pub(crate) lacking: Vec<Setting>,
    /// The user's own rules, which setting ours must not drop.
    other_rules: Vec<LifecycleRule>,
    pub(crate) stock: Stock,
    /// Known to `destroy`: the bucket holds backups that are to stay.
    pub(crate) stays: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setting {
    Privacy,
    Encryption,
    Versioning,
    Expiry,
}

impl Setting {
    const ALL: [Self; 4] = [Self::Privacy, Self::Encryption, Self::Versioning, Self::Expiry];

    fn as_str(self) -> &'static str {
        match self {
            Self::Privacy => "public access blocked",
            Self::Encryption => "KMS encryption",
            Self::Versioning => "versioning",
            Self::Expiry => "expiry of old versions",
        }
    }
}

fn privacy() -> PublicAccessBlockConfiguration {
    let block = PublicAccessBlockConfiguration::builder().block_public_acls(true);
    block.ignore_public_acls(true).block_public_policy(true).restrict_public_buckets(true).build()
}

fn expiry() -> LifecycleRule {
    let old = NoncurrentVersionExpiration::builder().noncurrent_days(OLD_VERSION_DAYS).build();
    let abandoned = AbortIncompleteMultipartUpload::builder().days_after_initiation(1).build();
    (LifecycleRule::builder().id(RULE).status(ExpirationStatus::Enabled))
        .filter(LifecycleRuleFilter::builder().prefix("").build())
        .noncurrent_version_expiration(old)
        .expiration(LifecycleExpiration::builder().expired_object_delete_marker(true).build())
        .abort_incomplete_multipart_upload(abandoned)
        .build()
        .expect(COMPLETE)
}

fn is_our_expiry(rule: &LifecycleRule) -> bool {
    let ours = expiry();
    rule.status == ours.status
        && rule.noncurrent_version_expiration == ours.noncurrent_version_expiration
        && rule.expiration().is_none_or(|current| current.days.is_none() && current.date.is_none())
}

pub(crate) async fn list(census: &Census<'_>) -> Result<Option<Found>, Failure> {
    let (api, s3, name) = (census.api, &census.api.reads.s3, &census.names.bucket());
    if !census.has_id() {
        return Ok(None);
    }
    macro_rules! get {
        ($action:literal, $method:ident) => {
            read!(
                api,
                $action,
                s3.$method().bucket(name).expected_bucket_owner(&census.names.account.number)
            )
        };
    }
    let tags = match get!("s3:GetBucketTagging", get_bucket_tagging) {
        Err(fault) if fault.code == "NoSuchBucket" => return Ok(None),
        other => other.unless_missing()?.map(|found| tags_of!(found.tag_set())).unwrap_or_default(),
    };
    if let Purpose::Destroy { delete_backups, .. } = census.purpose {
        let (doomed, stays) = depot::versions(api, census.names, delete_backups).await?;
        if !doomed.is_empty() || !stays {
            census.add(part(), name, tags);
        }
        return Ok(Some(Found { stays, ..Found::default() }));
    }
    census.add(part(), name, tags);

    let block = get!("s3:GetBucketPublicAccessBlock", get_public_access_block).unless_missing()?;
    let encryption =
        get!("s3:GetEncryptionConfiguration", get_bucket_encryption).unless_missing()?;
    let encryption = encryption.and_then(|found| found.server_side_encryption_configuration);
    let mut defaults = encryption.iter().flat_map(|found| &found.rules);
    let versioning = get!("s3:GetBucketVersioning", get_bucket_versioning)?;
    let rules = get!("s3:GetLifecycleConfiguration", get_bucket_lifecycle_configuration)
        .unless_missing()?;
    let rules = rules.and_then(|found| found.rules).unwrap_or_default();
    let (ours, other_rules): (Vec<_>, _) =
        rules.into_iter().partition(|rule| rule.id() == Some(RULE));
    let holds = [
        block.and_then(|found| found.public_access_block_configuration) == Some(privacy()),
        defaults.any(|rule| {
            let default = rule.apply_server_side_encryption_by_default();
            default.is_some_and(|default| default.sse_algorithm == ServerSideEncryption::AwsKms)
        }),
        versioning.status == Some(BucketVersioningStatus::Enabled),
        ours.iter().any(is_our_expiry),
    ];
    let lacking = Setting::ALL.into_iter().zip(holds).filter(|(_, holds)| !holds);
    let (lacking, stock) =
        (lacking.map(|(setting, _)| setting).collect(), Stock::take(api, census.names).await?);
    Ok(Some(Found { lacking, other_rules, stock, stays: false }))
}

#[derive(Debug)]
pub enum Change {
    Create(Tags),
    Set(Setting),
    /// Deletes these objects.
    Forget(Vec<String>),
}

pub(crate) fn propose(proposal: &mut Proposal<'_>) {
    let wrap = super::Change::Bucket;
    let detail = Setting::ALL.map(Setting::as_str).join(", ");
    proposal.ensure(&part(), Tags::new(), detail, &[], |tags| wrap(Change::Create(tags)));
    for &setting in proposal.listing.facts.bucket.iter().flat_map(|found| &found.lacking) {
        proposal.mend(&part(), setting.as_str(), &[], wrap(Change::Set(setting)));
    }
}

impl Change {
    pub(super) async fn make(&self, aws: &Aws) -> Result<(), Failure> {
        let tags = match self {
            Self::Set(setting) => return Ok(set(aws, *setting).await?),
            Self::Forget(keys) => return depot::delete_objects(aws, keys).await,
            Self::Create(tags) => tags,
        };
        let names = &aws.seen().names;
        // The first region is the default, and may not be named.
        let place = (names.region != "us-east-1").then(|| {
            CreateBucketConfiguration::builder()
                .location_constraint(names.region.as_str().into())
                .build()
        });
        let request = aws.api.writes.s3.create_bucket().bucket(names.bucket());
        let made = match send!(
            aws.api,
            Repeatable,
            "s3:CreateBucket",
            request.set_create_bucket_configuration(place)
        ) {
            Err(fault) if fault.code == "BucketAlreadyOwnedByYou" => Ok(()),
            other => other.map(drop),
        };
        aws.created(&part(), made.map(|()| Some(names.bucket())))?;
        put_tags(aws, tags).await?;
        for setting in Setting::ALL {
            set(aws, setting).await?;
        }
        Ok(())
    }
}

/// Makes a changing call on the bucket, if the account is its owner.
macro_rules! put {
    ($aws:expr, $action:literal, $method:ident, $field:ident, $value:expr) => {{
        let names = &$aws.seen().names;
        let request = $aws.api.writes.s3.$method().bucket(names.bucket());
        let request = request.expected_bucket_owner(&names.account.number).$field($value);
        send!($aws.api, Repeatable, $action, request).map(drop)
    }};
}

async fn set(aws: &Aws, setting: Setting) -> Result<(), Fault> {
    put_setting(aws, setting).await?;
    aws.bucket_settings.borrow_mut().insert(setting);
    Ok(())
}

async fn put_setting(aws: &Aws, setting: Setting) -> Result<(), Fault> {
    match setting {
        Setting::Privacy => {
            put!(
                aws,
                "s3:PutBucketPublicAccessBlock",
                put_public_access_block,
                public_access_block_configuration,
                privacy()
            )
        }
        Setting::Encryption => {
            let kms = ServerSideEncryptionByDefault::builder()
                .sse_algorithm(ServerSideEncryption::AwsKms);
            let rule = ServerSideEncryptionRule::builder().bucket_key_enabled(true);
            let rule =
                rule.apply_server_side_encryption_by_default(kms.build().expect(COMPLETE)).build();
            let all =
                ServerSideEncryptionConfiguration::builder().rules(rule).build().expect(COMPLETE);
            put!(
                aws,
                "s3:PutEncryptionConfiguration",
                put_bucket_encryption,
                server_side_encryption_configuration,
                all
            )
        }
        Setting::Versioning => {
            let on =
                VersioningConfiguration::builder().status(BucketVersioningStatus::Enabled).build();
            put!(aws, "s3:PutBucketVersioning", put_bucket_versioning, versioning_configuration, on)
        }
        Setting::Expiry => {
            let others = aws.seen().facts.bucket.as_ref().map(|found| found.other_rules.clone());
            let all = BucketLifecycleConfiguration::builder().set_rules(others).rules(expiry());
            let all = all.build().expect(COMPLETE);
            put!(
                aws,
                "s3:PutLifecycleConfiguration",
                put_bucket_lifecycle_configuration,
                lifecycle_configuration,
                all
            )
        }
    }
}

async fn put_tags(aws: &Aws, tags: &Tags) -> Result<(), Fault> {
    let tag = |(key, value)| Tag::builder().key(key).value(value).build().expect(COMPLETE);
    let all = Tagging::builder().set_tag_set(Some(tags.iter().map(tag).collect()));
    put!(aws, "s3:PutBucketTagging", put_bucket_tagging, tagging, all.build().expect(COMPLETE))
}

/// S3 only replaces the whole set.
pub(super) async fn retag(
    aws: &Aws,
    bucket: &Resource,
    retagging: &Retagging,
) -> Result<(), Failure> {
    let mut tags = bucket.tags.clone();
    tags.retain(|key, _| !retagging.remove.contains(key));
    tags.extend(retagging.set.clone());
    Ok(put_tags(aws, &tags).await?)
}

pub(crate) async fn delete(aws: &Aws, name: &str) -> Result<(), Fault> {
    let (api, seen) = (&aws.api, aws.seen());
    let delete_backups = matches!(seen.purpose, Purpose::Destroy { delete_backups: true, .. });
    let (doomed, stays) = depot::versions(api, &seen.names, delete_backups).await?;
    depot::delete_versions(api, &seen.names, doomed).await?;
    if stays {
        return Ok(());
    }
    let request = api.writes.s3.delete_bucket().bucket(name);
    send!(
        api,
        Removal,
        "s3:DeleteBucket",
        request.expected_bucket_owner(&seen.names.account.number)
    )
    .map(drop)
}
