from django.db import models
from django.utils import timezone

from accounts.models import Event, Person


class Announcement(models.Model):
    event = models.ForeignKey(Event, models.CASCADE, related_name="announcements")
    title = models.CharField(max_length=200)
    text = models.TextField()
    posted_at = models.DateTimeField(default=timezone.now)
    edited_at = models.DateTimeField(null=True, blank=True)

    class Meta:
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.title


class Question(models.Model):
    event = models.ForeignKey(Event, models.CASCADE, related_name="questions")
    asker = models.ForeignKey(Person, models.PROTECT, related_name="questions")
    text = models.TextField()  # For the asker, organisers and assistants.
    asked_at = models.DateTimeField(default=timezone.now)
    answer = models.TextField(blank=True)
    answered_at = models.DateTimeField(null=True, blank=True)
    public_text = models.TextField(blank=True)  # The question as everyone reads it. Empty while private.

    class Meta:
        ordering = ["-pk"]
        constraints = [
            models.CheckConstraint(
                condition=models.Q(public_text="") | ~models.Q(answer=""),
                name="public_questions_are_answered",
            )
        ]

    def __str__(self) -> str:
        return f"Question {self.pk}"
