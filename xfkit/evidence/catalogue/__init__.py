"""This book's claims, a file for each paper, with their recorded runs and the scoreboard."""
