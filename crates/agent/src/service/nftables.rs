//! The node's packet rules, through netlink.
//!
//! The machine's own `nft` will not do. It reads every table before it changes one, and Debian 12's
//! crashes on the sets that kube-proxy's newer one has made.

use std::net::Ipv4Addr;

use anyhow::{Context as _, Result};
use ipnet::Ipv4Net;
use netlink_packet_netfilter::nftables::{
    Bitwise, ChainAttribute, ChainMessage, Cmp, DataAttribute, ExpressionAttribute, Expressions,
    Hook, HookNumber, Immediate, InetHookNumber, ListAttribute, Meta, MetaKey, NfTablesMessage,
    Operator, Payload, Register, RuleAttribute, RuleMessage, TableAttribute, TableMessage, Verdict,
    VerdictAttribute,
};
use netlink_packet_netfilter::none::ControlMessage;
use netlink_packet_netfilter::{
    NetfilterHeader, NetfilterMessage, NetfilterMessageInner, NetfilterProtoFamily as Family,
    NetfilterSubsystem,
};
use rtnetlink::packet_core::{
    DefaultNla, NLM_F_ACK, NLM_F_APPEND, NLM_F_CREATE, NLM_F_REQUEST, NetlinkMessage,
    NetlinkPayload,
};
use rtnetlink::sys::{Socket, protocols::NETLINK_NETFILTER};

/// Each is alone in its table.
struct Chain {
    table: &'static str,
    name: &'static str,
    kind: &'static str,
    hook: InetHookNumber,
    priority: u32,
}

/// After kube-proxy's own, at 100.
const TRANSLATION: Chain = Chain {
    table: "kubewright",
    name: "postrouting",
    kind: "nat",
    hook: InetHookNumber::PostRouting,
    priority: 110,
};
const FILTER: Chain = Chain {
    table: "kubewright-filter",
    name: "forward",
    kind: "filter",
    hook: InetHookNumber::Forward,
    priority: 0,
};
const METADATA_SERVICE: Ipv4Addr = Ipv4Addr::new(169, 254, 169, 254);

// From the IPv4 header, and from the kernel's nf_tables.h and nf_conntrack_common.h.
const SOURCE_OFFSET: u32 = 12;
const DESTINATION_OFFSET: u32 = 16;
const NFT_PAYLOAD_NETWORK_HEADER: u32 = 1;
const NF_DROP: u32 = 0;
const NFTA_CT_DREG: u16 = 1;
const NFTA_CT_KEY: u16 = 2;
const NFT_CT_STATUS: u32 = 2;
const IPS_DST_NAT: u32 = 1 << 5;

type Change = (Family, NfTablesMessage);
type Step = (&'static str, Expressions);

/// Gives the node's address to what leaves the pods' range, and to what a Service sends back into
/// the bridge `hairpin`.
pub(super) fn masquerade(pods: Ipv4Net, hairpin: Option<&str>) -> Result<()> {
    let leaving = vec![
        address(SOURCE_OFFSET, Operator::Equal, pods),
        address(DESTINATION_OFFSET, Operator::NotEqual, pods),
    ];
    let returning = hairpin.map(|bridge| {
        vec![interface(MetaKey::Iifname, bridge), interface(MetaKey::Oifname, bridge), redirected()]
    });
    let masquerading = |tests: Vec<Vec<Step>>| {
        [tests.concat(), vec![("masq", Expressions::Unknown(Vec::new()))]].concat()
    };
    let rules = [leaving].into_iter().chain(returning).map(masquerading).collect();
    set(&TRANSLATION, rules).context("cannot set the nftables rules of the pod network")
}

/// The service tells of the machine, and on some clouds gives its user data or its rights.
pub(super) fn hide_metadata_service(pods: Ipv4Net) -> Result<()> {
    let verdict = DataAttribute::Verdict(vec![VerdictAttribute::Code(Verdict::Other(NF_DROP))]);
    let drop = vec![Immediate::DestinationRegister(Register::Verdict), Immediate::Data(verdict)];
    let rule = [
        address(SOURCE_OFFSET, Operator::Equal, pods),
        address(DESTINATION_OFFSET, Operator::Equal, METADATA_SERVICE.into()),
        vec![("immediate", Expressions::Immediate(drop))],
    ];
    set(&FILTER, vec![rule.concat()]).context("cannot keep pods from the metadata service")
}

fn set(chain: &Chain, rules: Vec<Vec<Step>>) -> Result<()> {
    let mut changes = removal(Family::IPv4, chain.table).to_vec();
    let made = [NfTablesMessage::NewTable(table(chain.table)), chain.creation()].into_iter();
    let rules = rules.into_iter().map(|steps| chain.rule(steps));
    changes.extend(made.chain(rules).map(|message| (Family::IPv4, message)));
    commit(changes)
}

/// Removes our tables and kube-proxy's.
pub(super) fn remove() -> Result<()> {
    let tables = [TRANSLATION.table, FILTER.table, "kube-proxy"].map(|name| (Family::IPv4, name));
    commit(
        tables
            .into_iter()
            .chain([(Family::IPv6, "kube-proxy")])
            .flat_map(|(family, name)| removal(family, name))
            .collect(),
    )
    .context("cannot remove the cluster's nftables tables")
}

fn table(name: &str) -> TableMessage {
    TableMessage { attributes: vec![TableAttribute::Name(name.to_owned())] }
}

/// A table that is added first can be deleted, whether or not it was there.
fn removal(family: Family, name: &str) -> [Change; 2] {
    [NfTablesMessage::NewTable, NfTablesMessage::DeleteTable]
        .map(|verb| (family, verb(table(name))))
}

impl Chain {
    fn creation(&self) -> NfTablesMessage {
        let hook = Hook::Number(HookNumber::Inet(self.hook));
        let attributes = vec![
            ChainAttribute::Table(self.table.to_owned()),
            ChainAttribute::Name(self.name.to_owned()),
            ChainAttribute::Hook(vec![hook, Hook::Priority(self.priority)]),
            ChainAttribute::Type(self.kind.to_owned()),
        ];
        NfTablesMessage::NewChain(ChainMessage { attributes })
    }

    fn rule(&self, steps: Vec<Step>) -> NfTablesMessage {
        let expressions = steps.into_iter().map(|(name, data)| {
            let name = ExpressionAttribute::Name(name.to_owned());
            ListAttribute::Element(vec![name, ExpressionAttribute::Data(data)])
        });
        let attributes = vec![
            RuleAttribute::Table(self.table.to_owned()),
            RuleAttribute::Chain(self.name.to_owned()),
            RuleAttribute::Expressions(expressions.collect()),
        ];
        NfTablesMessage::NewRule(RuleMessage { attributes })
    }
}

fn address(offset: u32, operator: Operator, range: Ipv4Net) -> Vec<Step> {
    let load = Expressions::Payload(vec![
        Payload::DestinationRegister(Register::Reg1),
        Payload::Base(NFT_PAYLOAD_NETWORK_HEADER),
        Payload::Offset(offset),
        Payload::Len(4),
    ]);
    let network = range.network().octets();
    vec![("payload", load), mask(range.netmask().octets()), compare(operator, &network)]
}

fn interface(side: MetaKey, name: &str) -> Vec<Step> {
    let load = Expressions::Meta(vec![Meta::DestinationRegister(Register::Reg1), Meta::Key(side)]);
    vec![("meta", load), compare(Operator::Equal, format!("{name:\0<16}").as_bytes())]
}

fn redirected() -> Vec<Step> {
    let load = [(NFTA_CT_DREG, Register::Reg1.into()), (NFTA_CT_KEY, NFT_CT_STATUS)]
        .map(|(kind, value): (_, u32)| DefaultNla::new(kind, value.to_be_bytes().to_vec()));
    vec![
        ("ct", Expressions::Unknown(load.to_vec())),
        mask(IPS_DST_NAT.to_ne_bytes()),
        compare(Operator::NotEqual, &[0; 4]),
    ]
}

fn mask(bits: [u8; 4]) -> Step {
    let attributes = vec![
        Bitwise::SourceRegister(Register::Reg1),
        Bitwise::DestinationRegister(Register::Reg1),
        Bitwise::Length(4),
        Bitwise::Mask(DataAttribute::Value(bits.to_vec())),
        Bitwise::Xor(DataAttribute::Value(vec![0; 4])),
    ];
    ("bitwise", Expressions::Bitwise(attributes))
}

fn compare(operator: Operator, value: &[u8]) -> Step {
    let value = Cmp::Data(DataAttribute::Value(value.to_vec()));
    ("cmp", Expressions::Cmp(vec![Cmp::SourceRegister(Register::Reg1), Cmp::Op(operator), value]))
}

/// The kernel makes all of the changes or none, and has answered when `send` returns.
fn commit(changes: Vec<Change>) -> Result<()> {
    let subsystem = u8::from(NetfilterSubsystem::NfTables).into();
    let encode = |family, inner: NetfilterMessageInner, flags| {
        let header = NetfilterHeader::new(family, 0, subsystem);
        let mut message = NetlinkMessage::from(NetfilterMessage::new(header, inner));
        message.header.flags = NLM_F_REQUEST | flags;
        message.finalize();
        let mut bytes = vec![0; message.buffer_len()];
        message.serialize(&mut bytes);
        bytes
    };
    let control = |message| encode(Family::Unspec, NetfilterMessageInner::None(message), 0);
    let count = changes.len();
    let mut batch = control(ControlMessage::BatchBegin);
    for (family, message) in changes {
        // On a deletion, these bits would mean something else.
        let is_new = !matches!(message, NfTablesMessage::DeleteTable(_));
        let flags = NLM_F_ACK | if is_new { NLM_F_CREATE | NLM_F_APPEND } else { 0 };
        batch.extend(encode(family, NetfilterMessageInner::NfTables(message), flags));
    }
    batch.extend(control(ControlMessage::BatchEnd));

    let socket = Socket::new(NETLINK_NETFILTER)?;
    socket.send(&batch, 0)?;
    for _ in 0..count {
        let answer = NetlinkMessage::<NetfilterMessage>::deserialize(&socket.recv_from_full()?.0)?;
        if let NetlinkPayload::Error(refusal) = answer.payload
            && refusal.code.is_some()
        {
            return Err(refusal.to_io().into());
        }
    }
    Ok(())
}
