//! `kind = "command"`: one fixed program, run with a list of arguments and no shell.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Access, access};
use serde_json::Value;

use super::step::Operand;
use super::{
    Code, Declaration, Driver, Failure, Kind, MAX_VALUE_BYTES, Pending, Step, log_simulated,
};
use crate::config::{Field, Fragment, Scope, Table, Template, as_text, excerpt};
use crate::system::Blocking;
use crate::system::process::Process;

pub const KIND: Kind = Kind {
    name: "command",
    settings: &["program", "concurrency"],
    verbs: &["args"],
    build,
};

fn build(declaration: &Declaration<'_>) -> Option<Arc<dyn Driver>> {
    let concurrency = declaration.concurrency();
    let twin = declaration
        .twin()
        .and_then(Field::parse)
        .unwrap_or_default();
    let program = declaration
        .settings
        .need_at("program")?
        .fixed()?
        .program()?;
    Some(Arc::new(Command {
        program,
        concurrency,
        twin: declaration.simulated.then_some(twin),
        loader: Blocking::new(()),
    }))
}

struct Command {
    program: PathBuf,
    concurrency: usize,
    /// The output of a simulated run.
    twin: Option<String>,
    loader: Blocking<()>,
}

impl Driver for Command {
    fn check(&self, step: Table<'_>) {
        <Vec<Value>>::check(step, "args");
    }

    fn run<'a>(&'a self, step: Step<'a>) -> Pending<'a, Value> {
        Box::pin(async move {
            let device = step.device;
            let arguments = step
                .template("args")
                .map_or(Ok(Vec::new()), |args| arguments(args, step.scope))?;
            if let Some(output) = &self.twin {
                step.effect.begin()?;
                log_simulated(device, format_args!("ran {}", self.program.display()));
                return Ok(output.as_str().into());
            }
            let (name, program) = (device.to_owned(), self.program.clone());
            let started = step.blocking(&self.loader, move |(), effect| {
                effect.begin()?;
                Process::start(&program, &arguments).map_err(|error| {
                    effect.retract();
                    let code = if error.kind() == io::ErrorKind::NotFound {
                        Code::Offline
                    } else {
                        Code::Failed
                    };
                    code.because(format!(
                        "{name} cannot start {}: {error}.",
                        program.display()
                    ))
                })
            });
            let finished = started
                .await?
                .finish(&[], MAX_VALUE_BYTES)
                .await
                .map_err(|error| match error.kind() {
                    io::ErrorKind::FileTooLarge => Failure::too_large(device),
                    _ => Code::Failed.because(format!("{device} failed: {error}.")),
                })?;
            if finished.status.success() {
                return Ok(String::from_utf8_lossy(&finished.stdout).trim().into());
            }
            let said = if finished.stderr.is_empty() {
                &finished.stdout
            } else {
                &finished.stderr
            };
            let said = excerpt(&String::from_utf8_lossy(said));
            Err(Code::Failed
                .because(format!("{device} failed ({}). {said}", finished.status).trim_end()))
        })
    }

    fn probe(&self) -> Pending<'_, ()> {
        Box::pin(async {
            let program = self.program.clone();
            if self.twin.is_some()
                || self.loader.run(move |()| is_runnable(&program)).await == Ok(true)
            {
                return Ok(());
            }
            Err(Code::Offline.because(format!(
                "{} is missing or may not be run.",
                self.program.display()
            )))
        })
    }

    fn concurrency(&self) -> usize {
        self.concurrency
    }
}

/// Joining an absolute path to a folder of `PATH` gives that path itself.
fn is_runnable(program: &Path) -> bool {
    let folders = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    std::env::split_paths(&folders)
        .any(|folder| access(folder.join(program), Access::EXEC_OK).is_ok())
}

/// Renders the arguments, and refuses supplied text that the program would take for an option.
fn arguments(template: &Template, scope: &Scope) -> Result<Vec<String>, Failure> {
    let listed: Vec<Vec<Fragment<'_>>> = match template {
        Template::Literal(Value::Array(items)) => items
            .iter()
            .map(|item| vec![Fragment::Written(as_text(item))])
            .collect(),
        Template::List(items) => items
            .iter()
            .map(|item| item.fragments(scope))
            .collect::<Result<_, _>>()
            .map_err(Failure::in_definition)?,
        computed => match computed.render(scope).map_err(Failure::in_definition)? {
            Some(Value::Array(items)) => items
                .into_iter()
                .map(|item| vec![Fragment::Computed(item)])
                .collect(),
            None => Vec::new(),
            Some(_) => return Err(Failure::in_definition("`args` must be a list")),
        },
    };
    let mut options_ended = false;
    let mut arguments = Vec::new();
    for (index, fragments) in listed.into_iter().enumerate() {
        // `{{ '-a' if all }}` is the integrator's own text, as no text flows into it.
        let source = if let Template::List(items) = template {
            &items[index]
        } else {
            template
        };
        let is_supplied = source.uses(&|name| scope.may_hold_text(name));
        let argument: String = fragments.iter().map(Fragment::text).collect();
        let first = fragments
            .iter()
            .find(|fragment| !fragment.text().is_empty());
        if is_supplied
            && !options_ended
            && argument.starts_with('-')
            && matches!(first, Some(Fragment::Computed(Value::String(_))))
        {
            return Err(Code::InvalidArguments.because("A text argument may not begin with \"-\"."));
        }
        if argument.contains('\0') {
            return Err(
                Code::InvalidArguments.because("A text argument may not hold a NUL character.")
            );
        }
        options_ended |= argument == "--";
        arguments.push(argument);
    }
    Ok(arguments)
}
