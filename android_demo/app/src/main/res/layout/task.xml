<?xml version="1.0" encoding="utf-8"?>
<Button style="@style/Row.Button" />
