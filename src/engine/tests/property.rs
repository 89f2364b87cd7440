//! Plays the real rules and facts against a random world, and checks what a loop promises at every step.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;

use super::story::Story;
use super::world::World;
use crate::engine::facts::{Fact, Preparation};
use crate::engine::rules::{self, Step};
use crate::store::model::*;
use crate::sys::span::Span;

const HISTORIES: u64 = 6000;

fn random_settings(world: &mut World) -> Settings {
    let mut settings = Settings {
        max_iterations: Some(world.random.u32(1..12)),
        ..Settings::default()
    };
    if world.chance(80) {
        let line = if world.chance(50) {
            "test"
        } else {
            "test {files}"
        };
        settings.checks.push(Check::new(line));
    }
    settings.tasks = (!world.ticked.is_empty()).then(|| "tasks.md".into());
    settings.max_attempts = world.random.u32(1..6);
    settings.max_time = world
        .chance(20)
        .then(|| Span::minutes(world.random.u64(1..10)));
    settings.max_cost = world.chance(25).then(|| world.random.u32(1..10).into());
    settings.max_stall = world.chance(20).then(|| world.random.u32(1..3));
    settings.changed_tests = [
        ChangedTests::Explain,
        ChangedTests::Forbid,
        ChangedTests::Allow,
    ][world.random.usize(..3)];
    settings.review.enabled = world.chance(40);
    settings.review.rounds = world.random.u32(1..4);
    if world.chance(30) {
        settings.hidden_checks.push(Check::new("hidden"));
    }
    settings.approval = world.chance(50);
    settings.ci.enabled = world.chance(60);
    settings.ci.before_push = world.chance(25);
    settings.git.push = [Push::Task, Push::Task, Push::End, Push::Never][world.random.usize(..4)];
    if world.chance(40) {
        settings.git.until = Until::Merged;
        settings.git.auto_merge = world.chance(50);
    }
    settings
}

fn start(world: &mut World) -> Story {
    let mut story = Story::new(|settings| *settings = random_settings(world));
    let mut preparation = Preparation::default();
    if story.state.settings.watches_files() {
        preparation.files = Some((Baseline::default(), world.snapshot()));
    }
    if story.state.settings.ci.enabled {
        let mut delivery = Delivery::new("work".into(), "0".into());
        delivery.base = Some("main".into());
        delivery.remote = Some("origin".into());
        delivery.watched = vec![Commit {
            sha: "0".into(),
            branch: "main".into(),
        }];
        delivery.unread.clone_from(&delivery.watched);
        preparation.delivery = Some((delivery, ProviderName::Hosted("github".into())));
    }
    if story.state.has_list() {
        story.state.tasks = TaskProgress {
            entries: world.listed(),
            ..TaskProgress::default()
        };
    }
    if world.chance(30) {
        let place = Some(Place::Open);
        story.state.run = Some(Membership {
            id: "run".into(),
            number: 1,
            of: 2,
            queued: Duration::ZERO,
            place,
        });
    }
    story.tell(Fact::Prepared(Box::new(preparation)));
    story
}

fn assert_within_limits(story: &Story, world: &World) {
    let settings = &story.state.settings;
    assert!(
        settings
            .max_iterations
            .is_none_or(|cap| world.replies < cap),
        "a turn past the cap"
    );
    assert!(
        settings.max_cost.is_none_or(|most| world.cost < most),
        "a turn past the budget"
    );
    assert!(
        settings
            .max_time
            .is_none_or(|most| story.state.elapsed(story.now) < most.0),
        "a turn past the time limit"
    );
}

fn take_turn(story: &mut Story, world: &mut World, role: Role) {
    assert_within_limits(story, world);
    let takes_over = role == Role::Doctor && story.state.turns.role == Role::Builder;
    assert!(
        !takes_over || world.is_committed(),
        "the Doctor took over half a task"
    );
    story
        .tell(Fact::TurnBegan(role))
        .pass_time(world.random.u64(..60));
    world.work(role);
    if world.chance(4) {
        story.end_and_resume();
    } else {
        story
            .tell(Fact::Spent(world.usage()))
            .tell(world.end_of_turn());
    }
}

/// Gives the reason for each ending in one history, which may go on after a resume.
fn play(seed: u64) -> Vec<String> {
    let mut world = World::new(Rng::with_seed(seed));
    let mut story = start(&mut world);
    let mut endings = Vec::new();
    for _ in 0..5000 {
        // Ralph may be killed between any two steps, and a person may edit the files before the resume.
        if world.chance(1) {
            if world.chance(30) {
                world.edit();
            }
            story.end_and_resume();
        }
        if world.chance(1) {
            story.tell(Fact::Steered(story.state.turns.steering_sent + 1));
        }
        world.let_people_act(&story.state);
        match rules::next(&story.state, story.now) {
            Step::Oversee => unreachable!("no loop here has members"),
            Step::Turn(role) => take_turn(&mut story, &mut world, role),
            Step::Do(action) => {
                let fact = world.perform(action, &story.state);
                story.tell(fact);
            }
            Step::Conclude(conclusion) => {
                story.tell(Fact::Concluded(conclusion));
            }
            Step::Wait { until, phase } => {
                assert!(until > story.now, "a wait that is over");
                story.tell(Fact::Entered(phase)).now = until;
            }
            Step::Finish(Reason::Done) => {
                let state = &story.state;
                world.assert_proved(state, "done");
                world.assert_delivered(state);
                endings.extend(world.has_answered().then(|| "Done after an answer".into()));
                endings.extend(state.is_merged().then(|| "Done and merged".into()));
                assert_eq!(
                    state.is_approved,
                    state.settings.approval && state.place() != Some(Place::RunnerUp)
                );
                assert!(
                    state.turns.steering_given == state.turns.steering_sent
                        || state.place() == Some(Place::RunnerUp),
                    "done with a note that nobody has read"
                );
                assert_ne!(state.place(), Some(Place::Open), "done without a place");
                endings.push(format!(
                    "Done {}",
                    if state.settings.ci.enabled {
                        "with CI"
                    } else {
                        "without CI"
                    }
                ));
                endings.extend(
                    state
                        .settings
                        .review
                        .enabled
                        .then(|| "Done with a review".into()),
                );
                endings.extend(state.was_resumed.then(|| "Done after a resume".into()));
                endings.extend(
                    (!world.passed_in_part.is_empty())
                        .then(|| "Done after selective checks".into()),
                );
                return endings;
            }
            Step::Finish(reason) => {
                let stored = serde_json::to_vec(&story.state).unwrap();
                serde_json::from_slice::<Loop>(&stored).unwrap();
                endings.push(format!("{reason:?}").split('(').next().unwrap().to_owned());
                if world.chance(60) {
                    return endings;
                }
                story.end_and_resume();
            }
        }
    }
    panic!("the loop never ended");
}

#[test]
fn no_history_ends_in_a_false_finish_or_passes_a_limit() {
    let mut counts = BTreeMap::<String, u32>::new();
    for seed in 0..HISTORIES {
        for ending in
            std::panic::catch_unwind(|| play(seed)).unwrap_or_else(|_| panic!("with seed {seed}"))
        {
            *counts.entry(ending).or_default() += 1;
        }
    }
    let common = [
        "Done with CI",
        "Done without CI",
        "Done with a review",
        "Done after a resume",
        "Done after selective checks",
        "IterationCap",
        "TasksLeft",
    ];
    let rare = [
        "TimeLimit",
        "CostLimit",
        "CostUnknown",
        "CostLost",
        "Stalled",
        "TurnsFailed",
        "NeedsHuman",
        "NoVerdict",
        "Repeated",
        "RequestClosed",
        "Done after an answer",
        "Done and merged",
    ];
    for (endings, least) in [(&common[..], 100), (&rare[..], 5)] {
        for ending in endings {
            assert!(
                counts.get(*ending).is_some_and(|&count| count > least),
                "too few of {ending}: {counts:?}"
            );
        }
    }
}
