//! The chains that the kubelet and kube-proxy leave in the machine's own iptables.

use anyhow::Result;

use crate::process;

const PREFIX: &str = "KUBE-";

pub(super) async fn remove_kubernetes_chains() -> Result<()> {
    for family in ["iptables", "ip6tables"] {
        // Where the program or its family is missing, Kubernetes could not use it either.
        let Ok(saved) = process::run(&format!("{family}-save"), &[]).await else { continue };
        let (restore, commands) = (format!("{family}-restore"), removal(&saved.stdout));
        process::run_on_file(&restore, &["--noflush", "--wait=30"], &commands).await?;
    }
    Ok(())
}

/// Empties those chains, deletes the jumps to them, and then deletes them.
fn removal(saved: &str) -> String {
    let (mut commands, mut chains) = (Vec::new(), Vec::new());
    for line in saved.lines() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            [table] if table.starts_with('*') => commands.push(table.to_owned()),
            [declared, "-", _] if declared.starts_with(&format!(":{PREFIX}")) => {
                commands.push(format!("-F {}", &declared[1..]));
                chains.push(format!("-X {}", &declared[1..]));
            }
            ["-A", chain, .., "-j" | "-g", target]
                if target.starts_with(PREFIX) && !chain.starts_with(PREFIX) =>
            {
                commands.push(line.replacen("-A", "-D", 1));
            }
            ["COMMIT"] => {
                commands.append(&mut chains);
                commands.push(line.to_owned());
            }
            _ => {}
        }
    }
    commands.join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_owners_rules_and_chains_are_left_alone() {
        let saved = "# Generated\n*filter\n:INPUT DROP [0:0]\n:KUBE-FIREWALL - [0:0]\n:own - [0:0]\n\
            -A INPUT -m comment --comment \"a b\" -j KUBE-FIREWALL\n\
            -A INPUT -m comment --comment \"not -j KUBE-FIREWALL\" -j own\n\
            -A KUBE-FIREWALL -j KUBE-FIREWALL\nCOMMIT\n";
        assert_eq!(
            removal(saved),
            "*filter\n-F KUBE-FIREWALL\n-D INPUT -m comment --comment \"a b\" -j KUBE-FIREWALL\n\
             -X KUBE-FIREWALL\nCOMMIT\n"
        );
    }
}
