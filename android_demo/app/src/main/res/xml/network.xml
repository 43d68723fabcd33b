<?xml version="1.0" encoding="utf-8"?>
<!-- HTTPS only, except to a server on the phone itself, as with adb reverse. -->
<network-security-config>
    <base-config cleartextTrafficPermitted="false" />
    <domain-config cleartextTrafficPermitted="true">
        <domain includeSubdomains="false">localhost</domain>
        <domain includeSubdomains="false">127.0.0.1</domain>
    </domain-config>
</network-security-config>
