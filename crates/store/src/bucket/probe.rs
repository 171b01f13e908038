//! Finds out whether a store honours conditions. Some accept their headers and ignore them.

use super::objects::{Objects, Removal, Swap, is_refusal};
use crate::Error;

/// Works on an object of its own, which it removes.
pub(super) async fn probe(objects: &Objects) -> Result<Removal, Error> {
    let name = format!("probe-{:016x}", rand::random::<u64>());
    let outcome = try_conditions(objects, &name).await;
    if !matches!(outcome, Ok(Removal::ConditionalDelete)) {
        let deleted = objects.delete(&name).await;
        return outcome.and_then(|removal| deleted.map(|()| removal));
    }
    outcome
}

async fn try_conditions(objects: &Objects, name: &str) -> Result<Removal, Error> {
    let unfit = |fault| Err(Error::UnfitStore { place: objects.place().to_owned(), fault });
    let Swap::Done(old) = objects.swap(name, None, b"1").await? else {
        return unfit("refuses a write whose If-None-Match holds");
    };
    if let Swap::Done(_) = objects.swap(name, None, b"2").await? {
        return unfit("ignores If-None-Match");
    }
    let Swap::Done(new) = objects.swap(name, Some(&old), b"3").await? else {
        return unfit("refuses a write whose If-Match holds");
    };
    if let Swap::Done(_) = objects.swap(name, Some(&old), b"4").await? {
        return unfit("ignores If-Match");
    }
    let deletes_conditionally =
        objects.delete_if(name, &old).await.is_err_and(|error| is_refusal(&error))
            && objects.delete_if(name, &new).await.is_ok();
    Ok(if deletes_conditionally { Removal::ConditionalDelete } else { Removal::Marker })
}
