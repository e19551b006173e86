from accounts.urls import credentials, people

urlpatterns = [*credentials.urlpatterns, *people.urlpatterns]
