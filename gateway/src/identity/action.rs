//! What can be asked of a queue. Every protocol's operations map onto these, so one key scope and one
//! queue policy hold for all of them. The names are SQS's, because policies are written with those.

use postern_engine::control::Permission;

macro_rules! actions {
    ($($name:ident: $permission:expr, $reach:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Action { $($name),* }

        impl Action {
            pub const ALL: &[Self] = &[$(Self::$name),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name)),* }
            }

            /// What a limited credential needs. `None` if any will do.
            pub fn permission(self) -> Option<Permission> {
                use Permission::*;
                match self { $(Self::$name => $permission),* }
            }

            fn reach(self) -> Reach {
                match self { $(Self::$name => Reach::$reach),* }
            }
        }
    };
}

#[derive(PartialEq)]
enum Reach {
    /// No policy can grant it to another account.
    Owner,
    Shared,
    /// Shared, and run in a batch.
    Messages,
}

actions! {
    CreateQueue: Some(Manage), Owner;
    DeleteQueue: Some(Manage), Owner;
    SetQueueAttributes: Some(Manage), Owner;
    TagQueue: Some(Manage), Owner;
    UntagQueue: Some(Manage), Owner;
    AddPermission: Some(Manage), Owner;
    RemovePermission: Some(Manage), Owner;
    StartMessageMoveTask: Some(Manage), Owner;
    CancelMessageMoveTask: Some(Manage), Owner;
    PurgeQueue: Some(Manage), Shared;
    ListQueues: Some(Read), Owner;
    ListQueueTags: Some(Read), Owner;
    ListMessageMoveTasks: Some(Read), Owner;
    ListDeadLetterSourceQueues: Some(Read), Shared;
    GetQueueAttributes: Some(Read), Shared;
    GetQueueUrl: None, Shared;
    SendMessage: Some(Send), Messages;
    ReceiveMessage: Some(Consume), Messages;
    DeleteMessage: Some(Consume), Messages;
    ChangeMessageVisibility: Some(Consume), Messages;
}

impl Action {
    pub fn is_owner_only(self) -> bool {
        self.reach() == Reach::Owner
    }

    pub fn is_on_messages(self) -> bool {
        self.reach() == Reach::Messages
    }
}
