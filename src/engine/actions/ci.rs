//! Puts one question to CI, or asks it for one rerun.

use anyhow::Result;

use super::ci_coverage;
use crate::engine::Fact;
use crate::engine::context::{Context, forge_target, with_git};
use crate::engine::facts::CiLook;
use crate::engine::rules::ci;
use crate::forge::local::Local;
use crate::forge::{self, CiError, Provider};
use crate::proof::failure;
use crate::proof::memory::Memory;
use crate::store::model::{
    Activity, CiJob, CiPurpose, CiQuestion, CiReport, JobFailure, Origin, Phase, Verdict,
};

pub fn ask(context: &mut Context, question: CiQuestion) -> Result<Fact> {
    context.show(ci::phase(&question))?;
    let origin = ci::origin(context, question.purpose);
    let mut look = if origin == Origin::LocalCi {
        with_git(context, |git| {
            let checkout = context.checkout_folder();
            Ok(look(
                &mut Local::new(git, &context.project, checkout, &context.settings),
                &question,
            ))
        })?
    } else {
        let mut provider = match context.provider.take() {
            Some(provider) => provider,
            None => match forge::connect(&forge_target(context)?) {
                Ok(provider) => provider,
                Err(error) => return Ok(Fact::NeedsHuman(format!("{error:#}"))),
            },
        };
        let look = look_at_hosted(context, &mut *provider, &question);
        for blind_spot in provider.blind_spots() {
            context.report(Fact::Warned(blind_spot));
        }
        context.provider = Some(provider);
        look
    };
    if let Ok(look) = &mut look
        && !look.failures.is_empty()
    {
        let memory = Memory::of(context);
        let flaky = look
            .failures
            .iter()
            .filter(|job| memory.is_flaky(&failure::of_job(origin, job)));
        look.flaky_jobs = flaky.map(|job| job.job.clone()).collect();
    }
    Ok(Fact::CiAnswered { question, look })
}

/// Asks for a rerun of a workflow or pipeline in the latest report. `local` CI needs none: each look runs it anew.
pub fn rerun(context: &mut Context, id: String) -> Result<Fact> {
    context.show(Phase::Working(Activity::Rerunning))?;
    if let Some(provider) = &mut context.provider {
        let mut runs = provider
            .attempts()
            .into_iter()
            .filter_map(|attempt| attempt.run);
        if let Some(run) = runs.find(|run| run.id == id)
            && let Err(error) = provider.rerun(&run)
        {
            return Ok(Fact::Delayed(error.into()));
        }
    }
    Ok(Fact::RerunStarted(id))
}

/// A look that also finds out what should have run, where that is all that is left to decide a verdict.
fn look_at_hosted(
    context: &Context,
    provider: &mut dyn Provider,
    question: &CiQuestion,
) -> Result<CiLook, CiError> {
    let mut look = look(provider, question)?;
    let is_quiet = matches!(look.report.verdict, Verdict::Green | Verdict::Absent);
    if is_quiet && question.purpose == CiPurpose::Verdict {
        *look.coverage = ci_coverage::gather(context, provider, &question.commit)?;
    }
    Ok(look)
}

fn look(provider: &mut dyn Provider, question: &CiQuestion) -> Result<CiLook, CiError> {
    let report = provider.report(&question.commit)?;
    let attempts = provider.attempts();
    let needs_logs = report.verdict == Verdict::Red && question.purpose != CiPurpose::Flakes;
    let failures = if needs_logs {
        failures(provider, question, &report)?
    } else {
        Vec::new()
    };
    Ok(CiLook {
        report,
        failures,
        attempts,
        flaky_jobs: Vec::new(),
        coverage: Box::default(),
    })
}

fn failures(
    provider: &mut dyn Provider,
    question: &CiQuestion,
    report: &CiReport,
) -> Result<Vec<JobFailure>, CiError> {
    // A provider does without a missing log only after a few tries, and a glance will not look again.
    let more_tries = if question.purpose == CiPurpose::Glance {
        forge::MAX_LOG_TRIES
    } else {
        0
    };
    let mut failures = provider.failures(&question.commit);
    for _ in 0..more_tries {
        if matches!(
            failures,
            Err(CiError::Transient {
                retry_after: None,
                ..
            })
        ) {
            failures = provider.failures(&question.commit);
        }
    }
    let Err(CiError::Human(reason)) = failures else {
        return failures;
    };
    // Without the logs, the Doctor still learns which jobs failed.
    let red = report.jobs.iter().filter(|job| job.verdict == Verdict::Red);
    let without_log = |job: &CiJob| JobFailure {
        job: job.name.clone(),
        url: job.url.clone(),
        log: reason.clone(),
        ..JobFailure::default()
    };
    Ok(red.map(without_log).collect())
}
