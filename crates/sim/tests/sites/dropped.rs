//! A node that is stopped and leaves the file before the first start. Histories seldom meet that.

use kubewright_engine::Error;
use kubewright_sim::sites::Site;
use kubewright_sim::sites::openstack::OpenstackSite;
use kubewright_sim::sites::outscale::OutscaleSite;
use kubewright_sim::{Account, Sim};

use crate::{KUBERNETES, shape};

fn it_goes<S: Site>() {
    let mut sim = Sim::<Account<S>>::at_site(&shape("workers", 1), KUBERNETES);
    sim.kill_at("before upload on", Sim::apply_with);
    let mut servers = sim.servers().into_iter();
    let (worker, _) = servers
        .find(|(_, node)| node.as_ref().is_some_and(|name| name.as_str() == "workers-1"))
        .expect("it has booted");
    sim.site(|site| site.stop(&worker));
    sim.reshape(&shape("workers", 0), KUBERNETES);
    // Its deletion is planned only once it runs, and has answered.
    assert!(matches!(sim.apply(), Err(Error::NotApproved(_))));
    sim.apply().expect("the second approval covers it");
    assert!(sim.servers().iter().all(|(id, _)| *id != worker));
    assert_eq!(sim.status().problems, [""; 0]);
}

#[test]
fn on_openstack_it_does_not_hold_up_the_start() {
    it_goes::<OpenstackSite>();
}

#[test]
fn on_outscale_it_does_not_hold_up_the_start() {
    it_goes::<OutscaleSite>();
}
