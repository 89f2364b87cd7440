//! GitLab's auto-merge and merge trains.

use serde_json::{Value, json};
use ureq::http::Method;

use super::client::Gitlab;
use crate::forge::http::ApiError;
use crate::forge::pull_requests::AutoMergeAdapter;

impl AutoMergeAdapter for Gitlab {
    fn start_auto_merge(&mut self, number: u64, head: &str) -> Result<bool, ApiError> {
        let project = self.project.clone();
        // Before 17.11, `auto_merge` had another name in each of these calls.
        let taken = if self.api.get::<Value>(&project)?["merge_trains_enabled"] == true {
            // The other call could merge at once, past the train.
            let fields = json!({"sha": head, "auto_merge": true, "when_pipeline_succeeds": true});
            let path = format!("{project}/merge_trains/merge_requests/{number}");
            self.api.post(&path, &fields)
        } else {
            let fields =
                json!({"sha": head, "auto_merge": true, "merge_when_pipeline_succeeds": true});
            let path = format!("{project}/merge_requests/{number}/merge");
            self.api
                .send::<Value>(Method::PUT, &path, &fields)
                .map(drop)
        };
        match taken {
            // It cannot be merged yet, or its branch has moved.
            Err(error) if error.has_status(&[405, 409, 422]) => Ok(false),
            taken => taken.map(|()| true),
        }
    }

    fn stop_auto_merge(&mut self, number: u64) -> Result<(), ApiError> {
        let path = format!(
            "{}/merge_requests/{number}/cancel_merge_when_pipeline_succeeds",
            self.project
        );
        match self.api.post(&path, &json!({})) {
            // It was not on.
            Err(error) if error.has_status(&[405, 406]) => Ok(()),
            stopped => stopped,
        }
    }
}
