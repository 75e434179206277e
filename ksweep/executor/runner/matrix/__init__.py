"""Running a program on model-written tests and on probe inputs. No hidden case comes here."""
