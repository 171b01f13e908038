//! The load balancers that the file asks for.

use kubewright_node::API_SERVER_PORT;
use kubewright_plan::Seat;
use kubewright_plan::flows::{Party, Ways};
use kubewright_spec::Exposure;

use crate::crews::{API, INGRESS};

pub struct Front {
    pub name: &'static str,
    pub party: Party,
    pub exposure: Exposure,
    /// Its own port, and that of its machines.
    pub ports: Vec<(u16, u16)>,
    pub seats: Vec<Seat>,
}

impl Front {
    pub fn all(ways: &Ways) -> Vec<Self> {
        let api = Self {
            name: API,
            party: Party::ApiBalancer,
            exposure: ways.api,
            ports: vec![(ways.api_port, API_SERVER_PORT)],
            seats: vec![Seat::ControlPlane],
        };
        let ingress = ways.ingress_balancer.map(|exposure| Self {
            name: INGRESS,
            party: Party::IngressBalancer,
            exposure,
            ports: ways.ingress_ports.iter().map(|&port| (port, port)).collect(),
            seats: ways.ingress_seats.clone(),
        });
        [api].into_iter().chain(ingress).collect()
    }

    pub fn is_api(&self) -> bool {
        self.party == Party::ApiBalancer
    }
}
