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

            /// A limited credential needs one of these, if there are any.
            pub fn permissions(self) -> &'static [Permission] {
                use Permission::*;
                match self { $(Self::$name => &$permission),* }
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
    /// Shared, and checks the version of its queue by itself.
    Messages,
}

actions! {
    CreateQueue: [Manage], Owner;
    DeleteQueue: [Manage], Owner;
    SetQueueAttributes: [Manage], Owner;
    TagQueue: [Manage], Owner;
    UntagQueue: [Manage], Owner;
    AddPermission: [Manage], Owner;
    RemovePermission: [Manage], Owner;
    StartMessageMoveTask: [Manage], Owner;
    CancelMessageMoveTask: [Manage], Owner;
    PurgeQueue: [Manage], Shared;
    ListQueues: [Read], Owner;
    ListQueueTags: [Read], Owner;
    ListMessageMoveTasks: [Read], Owner;
    ListDeadLetterSourceQueues: [Read], Shared;
    GetQueueAttributes: [Read], Shared;
    GetAccountSettings: [Read], Owner;
    SetAccountSettings: [Manage], Owner;
    GetQueueUrl: [], Shared;
    SendMessage: [Send], Messages;
    ReceiveMessage: [Consume], Messages;
    PeekMessage: [Read, Consume], Messages;
    DeleteMessage: [Consume], Messages;
    ChangeMessageVisibility: [Consume], Messages;
}

impl Action {
    /// A peek shows what a receive would, so a policy treats the two alike.
    pub fn name_in_policies(self) -> &'static str {
        if self == Self::PeekMessage { Self::ReceiveMessage } else { self }.name()
    }

    pub fn is_owner_only(self) -> bool {
        self.reach() == Reach::Owner
    }

    pub fn is_on_messages(self) -> bool {
        self.reach() == Reach::Messages
    }
}
