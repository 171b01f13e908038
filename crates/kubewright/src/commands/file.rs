//! `init`, `import` and `validate`, which need nothing but a file.

use std::io::{ErrorKind, Write as _};
use std::path::Path;

use serde_json::json;

use crate::args::{Format, Import, Init, Reporting, Tool};
use crate::error::{Error, Result};
use crate::project::Source;
use crate::{Exit, show};

pub(super) fn init(path: &Path, options: &Init) -> Result<()> {
    let mut file = fs_err::File::create_new(path).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => Error::new(format!("{} exists, and is kept", path.display()))
            .hint("name another file with `-f FILE`"),
        _ => error.into(),
    })?;
    file.write_all(kubewright_spec::starter(options.provider, &options.name).as_bytes())?;
    show::note(format_args!("Wrote {}.", path.display()));
    Ok(())
}

pub(super) fn import(options: &Import) -> Result<()> {
    let tool = match options.tool {
        Tool::Rke => kubewright_import::Tool::Rke,
        Tool::Kubespray => kubewright_import::Tool::Kubespray,
        Tool::K0sctl => kubewright_import::Tool::K0sctl,
        Tool::Terraform => kubewright_import::Tool::Terraform,
    };
    let import = kubewright_import::import(tool, &options.definition)?;
    show::data(&import.text)?;
    show::warnings(&import.notes);
    Ok(())
}

pub(super) fn validate(path: &Path, reporting: Reporting) -> Result<Exit> {
    let source = Source::read(path)?;
    let problems = kubewright_spec::parse(&source.bytes).err().unwrap_or_default();
    let valid = problems.is_empty();
    if !valid && reporting.output == Format::Text {
        return Err(source.explain(&problems));
    }
    let report = json!({"valid": valid, "problems": problems});
    show::report(reporting, &report, |_| format!("{} is valid.", path.display()))?;
    Ok(if valid { Exit::Done } else { Exit::Error })
}
