//! Reads the output of a CircleCI step.

use std::io::{Read, Write};
use std::{fmt, io};

use serde::de::{Error as _, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// Joins the messages of a step's output, a JSON array, without holding them all at once.
pub fn copy_messages(output: impl Read, log: &mut dyn Write) -> io::Result<()> {
    #[derive(Deserialize)]
    struct OutputChunk {
        message: Option<String>,
    }
    struct MessageJoiner<'a>(&'a mut dyn Write);

    impl<'de> Visitor<'de> for MessageJoiner<'_> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a list of messages")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut chunks: A) -> Result<(), A::Error> {
            while let Some(OutputChunk { message }) = chunks.next_element()? {
                self.0
                    .write_all(message.unwrap_or_default().as_bytes())
                    .map_err(A::Error::custom)?;
            }
            Ok(())
        }
    }
    Ok(serde_json::Deserializer::from_reader(output).deserialize_seq(MessageJoiner(log))?)
}
