//! The methods of memories, notifications, onboarding and moving a stand-in.

use quittance_engine::{Engine, Result, read::Page};
use quittance_standins::{api, memory, notifications, onboarding, settings, transfer};

use super::{Method, NoParams, Visitor};

methods! {
    /// Lists or searches memories.
    ListMemories = "runtime.stand_in.memory.list", |engine, request: memory::ListMemories| -> Page<memory::Memory> {
        api::memories(&engine, request).await
    }
    /// Gives one memory.
    GetMemory = "runtime.stand_in.memory.get", |engine, request: memory::MemoryRef| -> memory::Memory {
        api::memory(&engine, request).await
    }
    /// Adds or changes a memory.
    SaveMemory = "runtime.stand_in.memory.save", |engine, request: memory::SaveMemory| -> memory::Memory {
        api::save_memory(&engine, request).await
    }
    /// Forgets a memory, and gives what it was.
    DeleteMemory = "runtime.stand_in.memory.delete", |engine, request: memory::DeleteMemory| -> memory::Memory {
        api::delete_memory(&engine, request).await
    }
    /// Lists the turns of work that have ended or wait, newest first.
    ListNotifications = "runtime.stand_in.notifications.list", |engine, request: notifications::ListNotifications| -> Page<notifications::Notification> {
        api::notifications(&engine, request).await
    }
    /// Marks notifications as read.
    MarkRead = "runtime.stand_in.notifications.mark_read", |engine, request: notifications::MarkRead| -> notifications::Marked {
        api::mark_read(&engine, request).await
    }
    /// Says whether a user has finished setting up.
    GetOnboarding = "runtime.stand_in.onboarding.get", |engine, _none: NoParams| -> onboarding::Onboarding {
        api::onboarding(&engine).await
    }
    /// Enables the primary and records that, once. It makes no schedule.
    CompleteOnboarding = "runtime.stand_in.onboarding.complete", |engine, request: onboarding::CompleteOnboarding| -> onboarding::Onboarding {
        api::complete_onboarding(&engine, request).await
    }
    /// Gives a stand-in as a bundle for another Quittance.
    ExportRole = "runtime.stand_in.roles.export", |engine, request: transfer::RoleRef| -> transfer::RoleBundle {
        api::export_role(&engine, request).await
    }
    /// Takes in a bundle, as a role that is not enabled.
    ImportRole = "runtime.stand_in.roles.import", |engine, request: transfer::ImportRole| -> transfer::Imported {
        api::import_role(&engine, request).await
    }
    /// Pauses a stand-in that has arrived elsewhere, unless it has changed since its export.
    PauseExported = "runtime.stand_in.roles.pause_exported", |engine, request: transfer::PauseExported| -> settings::Settings {
        api::pause_exported(&engine, request).await
    }
}
