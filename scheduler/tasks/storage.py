"""The background tasks that keep disks from filling."""

from scheduler.tasks.runner import BackgroundTask
from services.notifications.inbox import remove_old_notices
from services.storage.run_dirs import measure_everyone
from services.storage.uploads import remove_old_uploads

STORAGE = BackgroundTask("storage", 300, lambda context: measure_everyone(context.cluster, context.term))
OLD_NOTIFICATIONS = BackgroundTask("old-notifications", 3600, lambda context: remove_old_notices(context.cluster))
OLD_UPLOADS = BackgroundTask("old-uploads", 3600, lambda context: remove_old_uploads(context.cluster))
