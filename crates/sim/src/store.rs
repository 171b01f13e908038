//! The state document, in memory.

use std::cell::RefCell;

use kubewright_node::Failure;
use kubewright_plan::{Formation, Record};
use kubewright_store::{Backend, Error};

use crate::Cloud;
use crate::faults::Timeline;

#[derive(Clone)]
pub(crate) struct Memory<'a> {
    pub(crate) document: &'a RefCell<Option<Vec<u8>>>,
    pub(crate) cloud: &'a RefCell<Cloud>,
    pub(crate) timeline: &'a Timeline,
}

pub(crate) fn record_in(document: &[u8]) -> Record {
    let mut json: serde_json::Value = serde_json::from_slice(document).expect("the state is JSON");
    serde_json::from_value(json["cluster"].take()).expect("the state has a record")
}

impl Backend for Memory<'_> {
    fn place(&self) -> String {
        "memory".to_owned()
    }

    async fn read(&self) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.document.borrow().clone())
    }

    async fn replace(&self, expected: Option<&[u8]>, next: Option<&[u8]>) -> Result<(), Error> {
        if self.document.borrow().as_deref() != expected {
            return Err(Error::Conflict(self.place()));
        }
        let effect = || {
            let mut cloud = self.cloud.borrow_mut();
            match next.map(record_in).map(|record| record.formation) {
                Some(Formation::Formed { etcd, .. }) => {
                    assert_eq!(*cloud.committed.get_or_insert(etcd.clone()), etcd, "a new etcd");
                }
                Some(Formation::Restoring(_) | Formation::Destroying) => cloud.committed = None,
                Some(_) => {}
                None => {
                    let id = expected.map(|document| record_in(document).id);
                    let owners = cloud.machines.values().map(|machine| &machine.owner);
                    let mut owners = owners.chain(&cloud.network);
                    assert!(owners.all(|owner| Some(owner) != id.as_ref()), "a leak");
                }
            }
            self.document.replace(next.map(<[u8]>::to_vec));
            Ok(())
        };
        let failed = |failure: Failure| std::io::Error::other(failure).into();
        self.timeline.around("a write of the state", effect).await.map_err(failed)
    }
}
