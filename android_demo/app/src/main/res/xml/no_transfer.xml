<?xml version="1.0" encoding="utf-8"?>
<!-- Consent is given on one phone. allowBackup alone does not stop a transfer to the next. -->
<data-extraction-rules>
    <cloud-backup>
        <exclude domain="sharedpref" />
    </cloud-backup>
    <device-transfer>
        <exclude domain="sharedpref" />
    </device-transfer>
</data-extraction-rules>
